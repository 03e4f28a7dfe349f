"""Reads the values that an erasure names, and spells each in every form in which the gate may have it.

No message here quotes a value.
"""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from gate.current import row_keys
from gate.decide.state import StreamState
from gate.model.selectors import WHOLE_KEY, with_key_prefix
from gate.pipeline.secrets import hasher_of, protected_keys
from gate.transform.erased_values import Spellings
from gate.transform.protected import Secrets
from gate.transform.value_forms import escaped_forms, value_forms
from registry.documents import decode_text, read_bytes
from registry.errors import InputError
from registry.model import paths

# For each path, the values to erase.
Request: TypeAlias = dict[str, set[str]]

_LONGEST_VALUE = 1000


def parse_request(where: Sequence[str] = (), file: Path | None = None) -> Request:
    """Read the conditions, each `PATH=VALUE`, of the command line and of a file that has one on each line."""
    request: Request = defaultdict(set)
    given = [(f"--where number {number}", each) for number, each in enumerate(where, 1)]
    for place, condition in (*given, *(_lines(file) if file else ())):
        path, value = _condition(condition, place)
        request[path].add(value)
    if not request:
        advice = "Write PATH=VALUE on each line." if file else "Give --where PATH=VALUE, or --from FILE."
        raise InputError(f"{file or 'The command'} names nobody to erase. {advice}")
    return dict(request)


def spellings(request: Request, state: StreamState, secrets: Secrets) -> Spellings:
    found: Spellings = {}
    for path, values in request.items():
        types = [each.type for each in state.shape.columns if state.is_about(each.path, [path])]
        forms = sorted({each for value in values for each in value_forms(value, types)})
        hasher = hasher_of(state, secrets)
        landed: Iterable[bytes] = ()
        if path == WHOLE_KEY:
            texts = pa.array(forms, pa.string())
            keys = pa.concat_arrays([texts, protected_keys(texts, state, hasher)]).drop_null()
            landed = row_keys.of_messages(keys, {}).to_pylist()
        elif state.protection.inside(path).hashed:
            landed = map(str.encode, hasher.hashes(forms))
        sent = (each for form in forms for each in (form, *escaped_forms(form)))
        found[path,] = dict.fromkeys(landed, False) | dict.fromkeys(sent, True)
    return found


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    content = read_bytes(file)
    try:
        text = decode_text(content)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield f"{file}, line {number}", line.strip()


def _condition(text: str, place: str) -> tuple[str, str]:
    at = min(paths.equals_signs(text), default=0)
    path, value = text[:at].strip(), text[at + 1 :].strip()
    if not (path and value):
        raise InputError(f"{place} is not PATH=VALUE, such as email=ann@example.com.")
    if len(value) > _LONGEST_VALUE or any("\ud800" <= letter <= "\udfff" for letter in text):
        raise InputError(
            f"{place} must have a value of valid text, up to {_LONGEST_VALUE:,} characters long."
        )
    try:
        return with_key_prefix(paths.canonical(path)), value
    except InputError:
        raise InputError(
            f"{place} has no path before its `=`. Write one like ship.city or legs[].km."
        ) from None

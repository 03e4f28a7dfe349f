"""Reads the values that an erasure names, and spells each in every form in which the gate may have it.

No message here quotes a value.
"""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeAlias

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


class Condition(NamedTuple):
    """A `PATH=VALUE`. `number` is its line if it is `in_file`, or else says which `--where` it is."""

    path: str
    value: str
    number: int
    in_file: bool


def read_conditions(where: Sequence[str] = (), file: Path | None = None) -> list[Condition]:
    """Read the conditions, each `PATH=VALUE`, of the command line and of a file that has one on each line."""
    found = [
        Condition(*_condition(text, f"--where number {number}"), number, False)
        for number, text in enumerate(where, 1)
    ]
    found += (
        Condition(*_condition(text, f"{file}, line {number}"), number, True)
        for number, text in (_lines(file) if file else ())
    )
    if not found:
        advice = "Write PATH=VALUE on each line." if file else "Give --where PATH=VALUE, or --from FILE."
        raise InputError(f"{file or 'The command'} names nobody to erase. {advice}")
    return found


def request_of(conditions: Iterable[Condition], meant: Mapping[str, list[str]] | None = None) -> Request:
    """Group the values by their paths. `meant` has the fields that each path stands for."""
    request: Request = defaultdict(set)
    for each in conditions:
        for path in meant[each.path] if meant else [each.path]:
            request[path].add(each.value)
    return dict(request)


def spellings(request: Request, state: StreamState, secrets: Secrets) -> Spellings:
    found: Spellings = {}
    for path, values in request.items():
        own = found[path,] = {}
        for _, spelling, is_sent in spelled(path, values, state, secrets):
            own[spelling] = is_sent or own.get(spelling, False)
    return found


def spelled(
    path: str, values: Iterable[str], state: StreamState, secrets: Secrets
) -> Iterator[tuple[str, bytes, bool]]:
    """Yield each value with each of its spellings, and whether a message may have it, or only a table."""
    types = [each.type for each in state.shape.columns if state.is_about(each.path, [path])]
    pairs = sorted({(value, form) for value in values for form in value_forms(value, types)})
    owners, forms = [value for value, _ in pairs], [form for _, form in pairs]
    hasher = hasher_of(state, secrets)
    if path == WHOLE_KEY:
        texts = pa.array(forms, pa.string())
        for keys in (texts, protected_keys(texts, state, hasher)):
            landed = row_keys.of_messages(keys.drop_null(), {}).to_pylist()
            for value, key in zip(compress(owners, keys.is_valid().to_pylist()), landed, strict=True):
                yield value, key, False
    elif state.protection.inside(path).hashed:
        for value, hashed in zip(owners, hasher.hashes(forms), strict=True):
            yield value, hashed.encode(), False
    for value, form in pairs:
        yield from ((value, each, True) for each in {form, *escaped_forms(form)})


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    content = read_bytes(file)
    try:
        text = decode_text(content)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield number, line.strip()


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

"""Tells which of an erasure's values a search has met, and which it has not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from gate.actions.erasure_request import Condition, Request, spelled
from gate.decide.state import StreamState
from gate.model.messages import Mask
from gate.transform.erased_values import ErasedValues, FieldPaths
from gate.transform.protected import Secrets
from registry.wording import counted

_MOST_NUMBERS = 20


class Matches(ErasedValues):
    """Erased values that remember which of them have been found."""

    def __init__(self, erased: ErasedValues) -> None:
        super().__init__(erased.salt, erased.stored)
        self._in_fields: defaultdict[FieldPaths, set[bytes]] = defaultdict(set)
        self._in_bytes: set[bytes] = set()

    def among(self, field: FieldPaths, texts: pa.Array) -> Mask:
        found = super().among(field, texts)
        self._in_fields[field].update(texts.filter(found).unique().to_pylist())
        return found

    def each_inside(self, texts: pa.Array) -> Iterator[tuple[int, bytes]]:
        for row, value in super().each_inside(texts):
            self._in_bytes.add(value)
            yield row, value

    def of(self, request: Request, state: StreamState, secrets: Secrets) -> set[tuple[str, str]]:
        """Return the paths and values of a request that have been found."""
        return {
            (path, value)
            for path, values in request.items()
            for value, spelling, _ in spelled(path, values, state, secrets)
            if spelling in self._in_fields[path,] or spelling in self._in_bytes
        }


def unmatched_sentence(unmatched: Sequence[Condition], given: int, file: Path | None) -> str:
    """Say which conditions matched nothing, without quoting a value."""
    places = [
        f"{noun}{'s' * (len(numbers) > 1)} {_first(numbers)}"
        for noun, in_file in (("--where number", False), (f"{file}, line", True))
        if (numbers := [str(each.number) for each in unmatched if each.in_file == in_file])
    ]
    return (
        f"{len(unmatched):,} of {counted(given, 'value')} matched nothing: {'; '.join(places)}. "
        "A value must be equal, letter case included. Look for a stray quote or comma."
    )


def _first(numbers: Sequence[str]) -> str:
    more = len(numbers) - _MOST_NUMBERS
    return ", ".join(numbers[:_MOST_NUMBERS]) + (f" and {more:,} more" if more > 0 else "")

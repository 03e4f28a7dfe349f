"""Limits on a schema's size. They are far above real use, and keep a wrong file from stalling a process."""

from collections.abc import Iterator
from contextlib import contextmanager

from registry.errors import SchemaError
from registry.model.types import Field
from registry.wording import shortened

MAX_TEXT_CHARACTERS = 32_000_000
MAX_TEXT_VALUES = 1_000_000
MAX_TEXT_DEPTH = 256
MAX_DEPTH = 64
MAX_FIELDS = 100_000
MAX_BRANCHES = 1_000
MAX_EXPANSION_STEPS = 300_000


def fault(path: str, cause: str) -> SchemaError:
    """Return an error about one path in a schema."""
    return SchemaError(f"at `{shortened(path)}`: {cause}" if path else f"at the top level: {cause}")


def check_branches(path: str, count: int) -> None:
    if count > MAX_BRANCHES:
        raise fault(path, f"a union has more than {MAX_BRANCHES:,} branches. Split the schema.")


class Budget:
    """Counts a schema's size against the limits while it is read. A reused type counts at each use."""

    def __init__(self) -> None:
        self._depth = self._fields = self._steps = self._characters = 0

    @contextmanager
    def nested(self, path: str) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise fault(path, f"the schema nests more than {MAX_DEPTH} levels deep. Flatten it.")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def count(self, path: str, field: Field) -> Field:
        self._fields += 1
        if self._fields > MAX_FIELDS:
            raise _too_large(f"{MAX_FIELDS:,} fields")
        texts = (path, field.default, field.unit, field.meaning, *field.aliases, *(field.enum or ()))
        keywords = (value for _, value in field.constraints + field.unjudged)
        self.spend(steps=0, characters=sum(len(text) for text in (*texts, *keywords) if text))
        return field

    def spend(self, steps: int = 1, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if self._steps > MAX_EXPANSION_STEPS:
            raise _too_large(f"{MAX_EXPANSION_STEPS:,} subschemas")
        if self._characters > MAX_TEXT_CHARACTERS:
            raise _too_large(f"{MAX_TEXT_CHARACTERS:,} characters")


def _too_large(limit: str) -> SchemaError:
    return SchemaError(
        f"with every reused type written out, the schema has more than {limit}. "
        "Split it, or nest fewer reused types in one another."
    )

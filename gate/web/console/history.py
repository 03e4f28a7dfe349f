"""Tells which events, and which of their parts, match a search or concern a column. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from gate.sinks.sql.quoting import quote
from gate.web.console.search import Search
from registry.drift.kinds import Kind
from registry.model import paths

_TABLE_DDL = ("CREATE TABLE ", "ALTER TABLE ", "COMMENT ON COLUMN ")
_SHOWN = ("path", "kind", "setting", "before", "after", "possible_rename", "likely_cause", "to")


class _Searched(msgspec.Struct):
    """The parts of an event that pages show. They decode many times as fast as a whole `Event`."""

    stream: str = ""
    event: str = ""
    summary: str = ""
    by: str | None = None
    reason: str | None = None
    path: str | None = None
    changes: list[dict[str, Any]] = []
    mappings: list[dict[str, Any]] = []
    edits: list[dict[str, Any]] = []
    ddl: list[str] = []


_decode = msgspec.json.Decoder(_Searched).decode


@dataclass(frozen=True)
class Wanted:
    """Events that have the words of `search`, and that concern the field at `path` and its column `name`.

    Unless the path `is_exact`, its case does not count, and a space stands for an underscore too.
    """

    search: Search
    path: str | None = None
    name: str | None = None
    is_exact: bool = True

    def __bool__(self) -> bool:
        return bool(self.search) or self.path is not None

    @cached_property
    def pieces(self) -> list[str]:
        """Texts that the JSON of a matching event has, in some case, so that the database can skip others."""
        own = Search(self.path or "").pieces[:1]
        return [each for each in (*self.search.pieces, *own) if each.isascii()]

    def matches(self, body: str) -> bool:
        lowered = body.lower()
        if not all(each.search(lowered) for each in self._outside_keys):
            return False
        try:
            event = _decode(body)
        except msgspec.DecodeError:
            return False
        parts = [*event.changes, *event.mappings, *event.edits]
        if self.path is not None and not (
            self._concerns({"path": event.path})
            or any(map(self._concerns, parts))
            or any(map(self._alters, event.ddl))
            or self._folded(f"`{self.path}`") in self._folded(event.summary)
        ):
            return False
        about = event.stream, event.event, event.summary, event.by, event.reason
        return not self.search or self.search.finds(*about, *event.ddl, *_texts(*parts))

    def picked(self, parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return those of an event's changes and edits that were looked for."""
        concerned = parts if self.path is None else filter(self._concerns, parts)
        return [each for each in concerned if not self.search or self.search.finds(*_texts(each))]

    def _concerns(self, part: dict[str, Any]) -> bool:
        new_name = part.get("after") if part.get("kind") == Kind.RENAMED else None
        named = part.get("path"), part.get("to"), part.get("possible_rename"), new_name
        return any(
            each and paths.overlap(self._folded(each), self._folded(self.path or "")) for each in named
        )

    def _folded(self, text: str) -> str:
        return text if self.is_exact else text.lower().replace(" ", "_")

    def _alters(self, statement: str) -> bool:
        return statement.startswith(_TABLE_DDL) and any(each in statement for each in self._spellings)

    @cached_property
    def _outside_keys(self) -> list[re.Pattern[str]]:
        """Patterns for the `pieces` in an event's values, since all have keys such as `status`."""
        return [re.compile(f'{each}(?![a-z_]*":)') for each in self.pieces]

    @cached_property
    def _spellings(self) -> list[str]:
        """The column's name where DDL defines, alters or describes it, and not where it is a table's."""
        names = {self.name, self._folded(self.name)} if self.name else ()
        quoted = [quote(dialect, each) for each in names for dialect in ("postgres", "spark")]
        return [each for name in quoted for each in (f"({name} ", f" {name} ", f".{name} IS ")]


def _texts(*parts: dict[str, Any]) -> Iterator[str]:
    return (str(part[key]) for part in parts for key in _SHOWN if part.get(key))

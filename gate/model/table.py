"""A table as sinks see it: physical columns, the alterations between two sets of them, and views."""

import json
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from registry.model.types import Type, Value


class TableName(Value, frozen=True):
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


class TableColumn(Value, frozen=True):
    """A physical column. `type` is None for a live column whose type the model cannot express."""

    name: str
    type: Type | None
    comment: str | None = None
    nullable: bool = True
    has_default: bool = False


class CreateTable(Value, frozen=True):
    columns: tuple[TableColumn, ...]


class AddColumn(Value, frozen=True):
    column: TableColumn


class WidenColumn(Value, frozen=True):
    """Changes a column's type. If `lossy`, the new type lacks some old values, so rows must be checked."""

    column: TableColumn
    old: Type
    lossy: bool = False


class CommentColumn(Value, frozen=True):
    column: TableColumn


Alteration: TypeAlias = CreateTable | AddColumn | WidenColumn | CommentColumn


class ViewColumn(Value, frozen=True):
    """A published column: the stored one, times `factor`, as `type`, with nulls replaced by `null_as`.

    If `rounds`, surplus decimal places are rounded away. Any other value that `type` cannot hold
    exactly fails the query. `null_as` is the text of a literal. The view calls it `published_as`, if given.
    """

    name: str
    stored: Type
    type: Type
    rounds: bool = False
    factor: Fraction | None = None
    null_as: str | None = None
    published_as: str | None = None


class View(Value, frozen=True):
    """A consumer's view: some columns of one landing table, without the tombstones.

    If the stream has a current table, the view reads that `source` instead. Otherwise, with an envelope,
    it has `only_rows`: no delete, truncate or heartbeat.
    """

    name: TableName
    columns: tuple[ViewColumn, ...]
    source: TableName | None = None
    only_rows: bool = False


class Layout(Value, frozen=True):
    """How the config wants a table stored. None leaves a table as it is, and gives a new one the default."""

    partition_by: tuple[str, ...] | None = None
    partition_column: str | None = None


@lru_cache(4096)
def write_comment(unit: str | None, meaning: str | None) -> str | None:
    notes = {key: text for key, text in (("unit", unit), ("meaning", meaning)) if text is not None}
    return json.dumps(notes, ensure_ascii=False) if notes else None


def read_comment(comment: str | None) -> tuple[str | None, str | None]:
    """Return the unit and meaning in a column's comment. A free-text comment states neither."""
    try:
        notes = json.loads(comment or "")
    except ValueError:
        return None, None
    if not isinstance(notes, dict):
        return None, None
    unit, meaning = notes.get("unit"), notes.get("meaning")
    return unit if isinstance(unit, str) else None, meaning if isinstance(meaning, str) else None


class Head(Value, frozen=True):
    """The number and unique id of a table's newest commit. The warehouse and the ledger both store it."""

    number: int = 0
    id: str = ""


class CommitConflict(Exception):
    """The head or the columns are no longer as expected. Nothing was written."""

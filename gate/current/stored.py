"""Reads what a current table and its table of deletes have for some keys, through any sink's `Tables`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from gate.current.changes import DELETES, EVERY_KEY, FOLLOWS
from gate.model.current import FILLED, OLD_KEY, POSITION, ROW_KEY, CurrentTable
from gate.model.messages import Mask, as_mask, contiguous
from gate.model.table import TableColumn, TableName
from registry.model.types import Boolean, String

KEY = TableColumn("_key", String())
# A row with no position is no delete. It marks an old key, from which a row with a new key took values.
DELETE_COLUMNS = (ROW_KEY, POSITION, TableColumn("_follows", Boolean()), KEY, OLD_KEY)
_AS_CHANGES = [ROW_KEY.name, POSITION.name, FOLLOWS, KEY.name, OLD_KEY.name]


class Tables(Protocol):
    """A stream's tables, as one transaction of a sink sees them."""

    landing: TableName

    def find(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Mapping[str, pa.Array]
    ) -> pa.Table:
        """Return some columns of the rows that have, in any of the `wanted` columns, one of its values."""

    def replace(self, table: TableName, keys: pa.Array, rows: pa.Table, before: bytes | None = None) -> None:
        """Delete the rows that have these row keys, or a position `before` this one. Then add `rows`."""


class Stored(NamedTuple):
    """The live `rows` of some keys, their `deletes`, and those that are marked as `old_keys`."""

    rows: pa.Table
    deletes: pa.Table
    old_keys: pa.Table


def read_stored(tables: Tables, current: CurrentTable, keys: pa.Array, whole: pa.Array) -> Stored:
    """Read the keys' rows and deletes as changes. Rows come with their values only for the `whole` keys."""
    name, others = current.definition.name, keys.filter(~among(keys, whole))
    rows = tables.find(name, (ROW_KEY, POSITION, FILLED), {ROW_KEY.name: others})
    if len(whole):
        rows = concat(rows, tables.find(name, current.columns, {ROW_KEY.name: whole}))
    wanted = {ROW_KEY.name: pa.concat_arrays([keys, pa.array([EVERY_KEY])])}
    found = tables.find(current.definition.deletes, DELETE_COLUMNS, wanted).rename_columns(_AS_CHANGES)
    is_delete = found[POSITION.name].is_valid()
    found = found.append_column(DELETES, is_delete)
    return Stored(rows, found.filter(is_delete), found.filter(pc.invert(is_delete)))


def as_stored_deletes(changes: pa.Table) -> pa.Table:
    return changes.select(_AS_CHANGES).rename_columns([each.name for each in DELETE_COLUMNS])


def row_keys(changes: pa.Table) -> pa.Array:
    return contiguous(changes[ROW_KEY.name])


def among(values: pa.Array | pa.ChunkedArray, others: pa.Array) -> Mask:
    return as_mask(pc.is_in(values, others, skip_nulls=True))


def concat(*tables: pa.Table) -> pa.Table:
    """Join tables end to end. A column that one of them lacks is null in its rows."""
    return pa.concat_tables(tables, promote_options="default")

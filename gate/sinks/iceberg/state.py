"""What the gate keeps in an Iceberg table's metadata: the head, the views and the current table."""

from collections.abc import Collection, Iterable
from fractions import Fraction

import msgspec
from pyiceberg import types as ice
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import ancestors_of

from gate.model.current import CurrentTable
from gate.model.table import Head, TableName, View
from gate.sinks.base import TableState
from gate.sinks.iceberg.stored_schema import stored_schema
from registry.errors import InputError

_HEAD = "driftgate.head"
WATERMARK = "driftgate.watermark"
# Changes with each purge, which deletes every file that is written but not committed.
PURGE = "driftgate.purge"
_VIEWS = "driftgate.views"
_CURRENT = "driftgate.current"
_RETIRED_VIEWS = "driftgate.retired-views"

# A catalog that cannot stage a creation first gets a table like this, which counts as no table.
PLACEHOLDER = {_HEAD: "0:"}
PLACEHOLDER_SCHEMA = Schema(ice.NestedField(1, "_offset", ice.LongType()))


def read_state(table: Table | None) -> TableState:
    if table is None or is_placeholder(table):
        return TableState(Head(), None)
    return TableState(read_head(table), stored_schema(table).columns)


def is_placeholder(table: Table) -> bool:
    return PLACEHOLDER.items() <= table.properties.items() and not table.metadata.snapshots


def read_head(table: Table) -> Head:
    """Read the head from the snapshots, so that a rollback restores it; if expired, from the property."""
    summaries = (each.summary for each in ancestors_of(table.current_snapshot(), table.metadata))
    texts = (summary[_HEAD] for summary in summaries if summary is not None)
    number, _, id_ = (next(filter(None, texts), None) or table.properties.get(_HEAD, "0")).partition(":")
    return Head(int(number), id_)


def head_property(head: Head) -> dict[str, str]:
    return {_HEAD: f"{head.number}:{head.id}"}


def carried_summary(table: Table) -> dict[str, str]:
    """Return the head and any watermark, for a snapshot that outlives the one which has them."""
    summaries = (each.summary for each in ancestors_of(table.current_snapshot(), table.metadata))
    watermark = next(filter(None, (each[WATERMARK] for each in summaries if each is not None)), None)
    return head_property(read_head(table)) | ({WATERMARK: watermark} if watermark else {})


def was_purged(before: Table, after: Table) -> bool:
    return before.properties.get(PURGE) != after.properties.get(PURGE)


def read_views(table: Table) -> dict[TableName, View]:
    try:
        text = table.properties.get(_VIEWS, "[]")
        views = msgspec.json.decode(text, type=list[View], dec_hook=lambda _, factor: Fraction(factor))
    except msgspec.DecodeError as error:
        raise InputError(
            f"The property {_VIEWS} of {'.'.join(table.name())} cannot be read: {error}."
            " Remove it, then run `driftgate apply`."
        ) from None
    return {view.name: view for view in views}


def read_retired_views(table: Table) -> list[TableName]:
    return msgspec.json.decode(table.properties.get(_RETIRED_VIEWS, "[]"), type=list[TableName])


def views_property(views: Iterable[View], retired: Collection[TableName]) -> dict[str, str]:
    return {
        _VIEWS: msgspec.json.encode(list(views), enc_hook=str).decode(),
        _RETIRED_VIEWS: msgspec.json.encode(sorted(retired, key=str)).decode(),
    }


def read_current(table: Table) -> CurrentTable | None:
    text = table.properties.get(_CURRENT, "null")
    return None if text == "null" else msgspec.json.decode(text, type=CurrentTable)


def current_property(current: CurrentTable | None) -> dict[str, str]:
    return {_CURRENT: msgspec.json.encode(current).decode()}

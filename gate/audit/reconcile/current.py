"""Pairs a source table with the current table that its changes land in (pure)."""

from collections.abc import Collection

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.reconcile.pairing import Side, SqlValue
from gate.audit.target import Target
from gate.decide.mappings import Convert, Move, destination
from gate.decide.state import StreamState
from gate.model.columns import item_type, list_of
from gate.model.live_table import CatalogColumn, LiveTable
from registry.formats.sql_types import UNBOUNDED
from registry.model import paths
from registry.model.types import INT64, Integer, Json, List, String

# Debezium counts a month as a twelfth of 365.25 days.
_MONTH_MICROSECONDS = 2_629_800_000_000
_PARTS = {
    "year": 12 * _MONTH_MICROSECONDS,
    "month": _MONTH_MICROSECONDS,
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "microsecond": 1,
}


def sides_of_current(
    ends: tuple[Target, Target], source: LiveTable, target: LiveTable, ignored: Collection[str]
) -> tuple[Side, Side]:
    """Match each of the source's columns with the one in which it lands. Their types are no drift."""
    state = ends[1].state
    assert state
    columns = state.shape.by_path
    ours, theirs, texts = [], [], dict[str, CatalogColumn]()
    for column in source.columns:
        landed = columns.get(_landing_path(column, state))
        if landed and landed.name in target.by_name and not {column.name.lower(), landed.name} & {*ignored}:
            ours.append(replace(column, path=landed.path))
            theirs.append(replace(target.by_name[landed.name], path=landed.path))
            texts |= (
                {landed.name: target.by_name[landed.text]}
                if landed.text and landed.text in target.by_name
                else {}
            )
    skipped = frozenset(
        each.name for each in (*source.columns, *target.columns) if each.name.lower() in ignored
    )
    return (
        Side("source", ends[0], source, Expected(tuple(ours), ignored=skipped), ()),
        Side("target", ends[1], target, Expected(tuple(theirs), ignored=skipped), (), texts),
    )


def converted_columns(state: StreamState) -> set[str]:
    """Return the columns whose values an approval multiplies, so that they differ from the source's."""
    mapped = {each.path for each in state.mappings if isinstance(each, Convert) and each.factor != "1"}
    return {each.name for each in state.shape.columns if any(paths.overlap(each.path, at) for at in mapped)}


def as_captured(source: CatalogColumn, ours: SqlValue, theirs: SqlValue) -> tuple[SqlValue, SqlValue]:
    """Return a source's value and a current table's in one form, where Debezium sends another."""
    if source.sql_type.startswith("interval") and isinstance(theirs.type, Integer):
        interval = f"TRY_CAST({ours.sql} AS INTERVAL)"
        total = " + ".join(f"datepart('{part}', {interval}) * {size}" for part, size in _PARTS.items())
        return SqlValue(f"({total})", INT64), theirs
    if source.sql_type.endswith("hstore"):
        pairs = f"""replace(replace({ours.sql}, '"=>"', '":"'), '"=>NULL', '":null')"""
        return SqlValue(f"('{{' || {pairs} || '}}')", Json()), theirs
    if ours.type == Json() and theirs.type == list_of(String()):  # An array of JSON values.
        items = f"array_to_string(list_transform({theirs.sql}, lambda item: coalesce(item, 'null')), ',')"
        return ours, SqlValue(f"('[' || {items} || ']')", Json())
    if source.type and item_type(source.type) == UNBOUNDED and item_type(theirs.type) == String():
        if isinstance(theirs.type, List):
            return ours, SqlValue(f"list_transform({theirs.sql}, lambda n: {_trimmed('n')})", theirs.type)
        return ours, SqlValue(_trimmed(theirs.sql), theirs.type)
    return ours, theirs


def _landing_path(column: CatalogColumn, state: StreamState) -> str:
    moves = (each for each in state.mappings if isinstance(each, Move))
    return destination(paths.child(paths.ROOT, column.name), moves)


def _trimmed(number: str) -> str:
    """Return SQL for a number's text without the zeros at the end of its fraction."""
    return f"replace(regexp_replace({number}, '(\\.\\d*[1-9])0+$|\\.0+$', '\\1'), 'NAN', 'NaN')"

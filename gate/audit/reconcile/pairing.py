"""Pairs the columns of two tables, and writes the SQL that makes their values comparable (pure)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.findings import Finding
from gate.audit.target import Target
from gate.decode.json.values import observe
from gate.model.columns import MAX_DECIMAL_DIGITS
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.widening import is_exact, join
from gate.sinks.scratch_copy import copied_type
from gate.sinks.sql.casts import SqlCast
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import literal
from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.drift.plan import Plan, remediation_plan
from registry.drift.policies import Policy
from registry.drift.type_changes import type_changes
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Decimal, Field, Float, Integer, Json, Record, String, Time, Timestamp, Type

CANONICAL_JSON = "canonical_json"
_CASTS = DuckDBCasts()


@dataclass(frozen=True)
class Side:
    """One of the two tables. `label` is source or target, and `drift` is how it differs from `expected`.

    `texts` has, for some columns, the one that holds as text the values that they cannot.
    """

    label: str
    end: Target
    table: LiveTable
    expected: Expected
    drift: Sequence[Finding]
    texts: Mapping[str, CatalogColumn] = field(default_factory=dict)

    def column(self, name: str) -> CatalogColumn | None:
        """Find a live column by its name, or by the path of its field."""
        live = self.table.by_name
        named = (each for each in self.expected.columns if name in (each.field_path, each.name))
        own = next((each.name for each in named), name)
        in_other_case = (each for each in live.values() if each.name.lower() == own.lower())
        return live.get(own) or next(in_other_case, None)

    def plan(self, contract: Schema | None, version: str, policy: Policy, null_as: Mapping[str, str]) -> Plan:
        """Plan this side's remediation. Surplus places are rounded away, even those that are not drift."""
        declared, live = fields_by_path(contract) if contract else {}, self.table.by_name
        changes, fields = [each.change for each in self.drift], []
        for column in self.expected.columns:
            type_, promised = column.type, declared.get(column.field_path)
            stored = live[column.name].type if column.name in live else None
            if promised and stored and Kind.SCALE_WIDENED in type_changes(promised.type, stored):
                type_ = promised.type
                changes.append(Change(_path(column), Kind.SCALE_WIDENED, None, None))
            fields += [Field(column.name, type_)] if type_ else []
        stand_ins = {_path(found): value for name, value in null_as.items() if (found := self.column(name))}
        return remediation_plan(Schema(Field("", Record(tuple(fields))), version), changes, stand_ins, policy)


@dataclass(frozen=True)
class SqlValue:
    """SQL for a column's value in a side's copy."""

    sql: str
    type: Type


@dataclass(frozen=True)
class ColumnPair:
    name: str
    source: CatalogColumn
    target: CatalogColumn


def pairs(source: Side, target: Side) -> list[ColumnPair]:
    """Pair the expected columns that both tables have. A field in nanoseconds may be two columns."""
    found = []
    theirs = list(target.expected.columns)
    for ours in source.expected.columns:
        other = next((each for each in theirs if each.field_path == ours.field_path), None)
        if other:
            theirs.remove(other)
            columns = source.table.by_name.get(ours.name), target.table.by_name.get(other.name)
            if columns[0] and columns[1]:
                found.append(ColumnPair(ours.name, columns[0], columns[1]))
    return found


def remediated(sql: str, column: CatalogColumn, plan: Plan, stand_in: str | None) -> SqlValue:
    """Apply a plan to a value. Surplus places are rounded away; a wider range shows as a difference."""
    value = SqlValue(sql, copied_type(column))
    rounded = next((cast.type for cast in plan.casts if cast.path == _path(column) and cast.rounds), None)
    if isinstance(rounded, Decimal) and value.type == String():
        value = _rounded_text(value, rounded.scale)
    elif isinstance(rounded, Decimal):
        value = _cast(value, replace(rounded, precision=MAX_DECIMAL_DIGITS), column.name, rounds=True)
    elif isinstance(rounded, Time | Timestamp):
        value = _cast(value, rounded, column.name, rounds=True)
    if stand_in is None:
        return value
    if isinstance(value.type, Integer | Decimal):
        places = value.type.scale if isinstance(value.type, Decimal) else 0
        needed = observe(stand_in, Decimal(MAX_DECIMAL_DIGITS, places))
        if isinstance(needed, Decimal) and needed.scale > places:
            raise InputError(f"--null-as: `{column.name}` has {places} decimal places. Give no more.")
    constant = _CASTS.plain(literal("duckdb", stand_in), value.type)
    return SqlValue(f"coalesce({value.sql}, {constant})", value.type)


def comparable(first: SqlValue, second: SqlValue, name: str) -> tuple[str, str]:
    """Return SQL for two values in one type, in which only equal values have equal text."""
    if Json() in (first.type, second.type):
        ours, theirs = (f"{CANONICAL_JSON}(CAST({each.sql} AS VARCHAR))" for each in (first, second))
        return ours, theirs
    if first.type == second.type or all(isinstance(each.type, Time | Timestamp) for each in (first, second)):
        if isinstance(first.type, Float):
            return f"({first.sql} + 0)", f"({second.sql} + 0)"  # Minus zero is zero.
        return first.sql, second.sql
    common = join(first.type, second.type)
    if common is None or not (is_exact(first.type, common) and is_exact(second.type, common)):
        common = String()

    def converted(value: SqlValue) -> str:
        if common == String() and not isinstance(value.type, Integer | Float | Decimal):
            return _CASTS.plain(value.sql, String())
        return _cast(value, common, name).sql

    return converted(first), converted(second)


def _rounded_text(value: SqlValue, places: int) -> SqlValue:
    """Round a number that is copied as text. NaN, and one too long for any decimal, stays as it is."""
    if places > MAX_DECIMAL_DIGITS:
        return value
    type_ = Decimal(MAX_DECIMAL_DIGITS, places)
    number = f"TRY_CAST({value.sql} AS {_CASTS.type_name(type_)})"
    return SqlValue(f"coalesce({_CASTS.text(number, type_)}, {value.sql})", String())


def _cast(value: SqlValue, type_: Type, name: str, *, rounds: bool = False) -> SqlValue:
    return SqlValue(_CASTS.convert(value.sql, SqlCast(name, value.type, type_, rounds)), type_)


def _path(column: CatalogColumn) -> str:
    return paths.child(paths.ROOT, column.name)

"""Reads from DuckDB's plan of a query which columns and rows of each table it can need (pure).

A filter that is not understood is left out, which only means that more files are read.
"""

import decimal
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyiceberg import expressions as ex
from pyiceberg import types as ice
from pyiceberg.expressions import literals

from gate.sinks.iceberg.stored_schema import StoredSchema

Node = dict[str, Any]

_MOST_VALUES = 100
_COMPARISONS: dict[str, Any] = {
    "COMPARE_EQUAL": ex.EqualTo,
    "COMPARE_LESSTHAN": ex.LessThan,
    "COMPARE_LESSTHANOREQUALTO": ex.LessThanOrEqual,
    "COMPARE_GREATERTHAN": ex.GreaterThan,
    "COMPARE_GREATERTHANOREQUALTO": ex.GreaterThanOrEqual,
}
# Floats are left out: to DuckDB NaN is the greatest of them, and to Iceberg it is in no range.
_LITERALS: dict[tuple[type, str], Any] = {
    (ice.BooleanType, "BOOLEAN"): literals.BooleanLiteral,
    (ice.IntegerType, "INTEGER"): literals.LongLiteral,
    (ice.LongType, "BIGINT"): literals.LongLiteral,
    (ice.StringType, "VARCHAR"): literals.StringLiteral,
    (ice.DateType, "DATE"): literals.DateLiteral,
    (ice.TimestampType, "TIMESTAMP"): literals.TimestampLiteral,
    (ice.TimestamptzType, "TIMESTAMP WITH TIME ZONE"): literals.TimestampLiteral,
}
# PyIceberg's transforms go through Python's dates, so they take only the years 2 to 9998.
_RANGES = {"DATE": range(-718_000, 2_932_000)} | dict.fromkeys(
    ("TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), range(-62_000_000_000 * 10**6, 253_300_000_000 * 10**6)
)


@dataclass(frozen=True)
class Need:
    """The columns that a query reads from a table, by position, and a condition that all its rows meet."""

    columns: frozenset[int]
    rows: ex.BooleanExpression


def need_of(plan: Node, source: str, stored: StoredSchema) -> Need | None:
    """Return what the plan's scans of the table `source` need together, or None if it has none."""
    scans = [each for each in _scans(plan) if each["function_data"].get("table") == source]
    if not scans:
        return None
    fields, columns, conditions = stored.schema.fields, set(), []
    for scan in scans:
        read = [each["index"] for each in scan["column_indexes"]]
        columns |= {index for index in read if index < len(fields)}  # A greater one is the row's number.
        filters = scan["table_filters"].get("filters", ())
        by_projection = scan.get("table_filters_by_projection")
        placed = ((read[each["key"]] if by_projection else each["key"], each["value"]) for each in filters)
        parts = [_condition(node, fields[index]) for index, node in placed if index < len(fields)]
        conditions.append(reduce(ex.And, parts) if parts else ex.AlwaysTrue())
    return Need(frozenset(columns), reduce(ex.Or, conditions))


def _scans(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):
        if node.get("type") == "LOGICAL_GET" and isinstance(node.get("function_data"), dict):
            yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _scans(child)


def _condition(node: Node, field: ice.NestedField) -> ex.BooleanExpression:
    column = ex.Reference(field.name)
    match node:
        case _ if not field.field_type.is_primitive or not field.name.isidentifier():
            pass
        case {"filter_type": "LEGACY_CONJUNCTION_AND", "child_filters": children}:
            return reduce(ex.And, (_condition(each, field) for each in children))
        case {"filter_type": "LEGACY_CONJUNCTION_OR", "child_filters": children}:
            return reduce(ex.Or, (_condition(each, field) for each in children))
        case {"filter_type": "LEGACY_OPTIONAL_FILTER", "child_filter": dict(child)}:
            return _condition(child, field)
        case {"filter_type": "LEGACY_IS_NULL"}:
            return ex.IsNull(term=column)
        case {"filter_type": "LEGACY_CONSTANT_COMPARISON", "comparison_type": kind, "constant": constant}:
            if kind in _COMPARISONS and (value := _literal(constant, field)) is not None:
                comparison: ex.BooleanExpression = _COMPARISONS[kind](column, value)
                return comparison
        case {"filter_type": "LEGACY_IN_FILTER", "values": constants}:
            values = [_literal(each, field) for each in constants]
            if len(values) <= _MOST_VALUES and all(each is not None for each in values):
                equals: list[ex.BooleanExpression] = [
                    _COMPARISONS["COMPARE_EQUAL"](column, v) for v in values
                ]
                return reduce(ex.Or, equals)
    return ex.AlwaysTrue()


def _literal(constant: Node, field: ice.NestedField) -> Any:
    type_, value, stored = constant["type"], constant.get("value"), field.field_type
    if not isinstance(value, int | str) or value not in _RANGES.get(type_["id"], [value]):
        return None
    if isinstance(stored, ice.DecimalType) and type_.get("type_info", {}).get("scale", 0) == stored.scale:
        is_decimal = type_["id"] == "DECIMAL"
        return literals.DecimalLiteral(decimal.Decimal(f"{value}E-{stored.scale}")) if is_decimal else None
    make = _LITERALS.get((type(stored), type_["id"]))
    return make and make(value)

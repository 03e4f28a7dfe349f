"""Adapts the contract to the table's mappings, and fills in from it what a producer's schema leaves out."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from gate.decide.mappings import Convert, Mapped, apply_mappings
from gate.decide.state import StreamState, VersionedSchema
from gate.model.consumer import Consumer
from gate.model.semantics import effective
from registry.drift.compare import compare
from registry.drift.kinds import Kind
from registry.formats.connect import is_number_as_text
from registry.model import paths
from registry.model.schema import Schema, fields_by_path, rewrite
from registry.model.types import FLOAT64, Decimal, Field, List, Record, Type
from registry.model.units import conversion_factor, same_unit

ANNOTATIONS = ("unit", "meaning")


def placed_contract(state: StreamState, contract: Schema) -> Mapped:
    """Return the contract with each field moved to the path where it lands, in the contract's own units."""
    return apply_mappings(contract, (each for each in state.mappings if not isinstance(each, Convert)))


def table_contract(state: StreamState) -> Mapped | None:
    """Return the contract that producers' schemas are compared with.

    Where the contract's unit differs from the column's and views convert it, the field has the column's.
    """
    if state.contract is None:
        return None
    shape = state.shape

    def in_column_unit(path: str, field: Field) -> Field:
        column, unit = shape.by_path.get(path), shape.semantics_of(path).unit
        if not (column and unit and field.unit) or same_unit(unit, field.unit):
            return field
        items_state_theirs = isinstance(field.type, List) and field.type.item.unit
        if items_state_theirs or conversion_factor(unit, field.unit) is None:
            return field
        return replace(field, unit=unit, type=column.type, default=None, constraints=())

    placed = placed_contract(state, state.contract.schema)
    return Mapped(rewrite(placed.schema, in_column_unit), placed.steps)


def placed_consumers(state: StreamState, contract: Mapped | None) -> list[Consumer]:
    """Return the consumers with their `reads` moved to where those fields land, as a dbt model's are."""
    consumers = state.rules.consumers
    if contract is None or not contract.steps:
        return list(consumers)
    return [
        each if each.dbt else replace(each, reads=tuple(map(contract.destination, each.reads)))
        for each in consumers
    ]


def inherit(
    versioned: VersionedSchema, contract: Mapped | None, not_inherited: Iterable[tuple[str, str]] = ()
) -> Schema:
    """Return a schema with the contract's unit and meaning on each field that states none.

    A pair of path and annotation in `not_inherited` stays empty. A number whose schema fixes no scale, as
    in JSON, also takes the contract's decimal type.
    """
    if contract is None:
        return versioned.schema
    return _inherit(versioned.schema, versioned.decimal_numbers, contract.schema, frozenset(not_inherited))


@lru_cache(8)
def _inherit(
    schema: Schema, decimal_numbers: bool, contract: Schema, not_inherited: frozenset[tuple[str, str]]
) -> Schema:
    in_contract, own = fields_by_path(contract), fields_by_path(effective(schema))

    def filled(path: str, field: Field) -> Field:
        source = in_contract.get(path)
        if source is None:
            return field
        # What the producer states on an enclosing field comes before what the contract states on this one.
        inherited = {
            name: getattr(source, name) and (getattr(own[path], name) or getattr(source, name))
            for name in ANNOTATIONS
            if getattr(field, name) is None
            and (getattr(own[path], name) or (path, name) not in not_inherited)
        }
        is_any_number = (decimal_numbers and field.type == FLOAT64) or is_number_as_text(field)
        if is_any_number and isinstance(source.type, Decimal):
            inherited["type"] = source.type
        return replace(field, **inherited)

    return rewrite(schema, filled)


def annotated_in(schema: Schema, contract: Schema) -> frozenset[tuple[str, str]]:
    in_contract = fields_by_path(contract)
    return frozenset(
        (path, name)
        for path, field in fields_by_path(schema).items()
        for name in ANNOTATIONS
        if path in in_contract and getattr(field, name) is not None
    )


def observed_schema(columns: Iterable[tuple[str, Type]]) -> Schema:
    """Build a schema with these types at these paths, in which every field is optional."""

    def record(below: list[tuple[list[str | paths.Inside], Type]]) -> Type:
        groups: dict[str, list[tuple[list[str | paths.Inside], Type]]] = {}
        for steps, type_ in below:
            if not steps:
                return type_
            groups.setdefault(str(steps[0]), []).append((steps[1:], type_))
        fields = (Field(name, record(inner), required=False, nullable=True) for name, inner in groups.items())
        return Record(tuple(fields), open=True)

    return Schema(Field("", record([(paths.steps(path), type_) for path, type_ in columns])))


def is_the_contract(version: VersionedSchema, contract: Mapped) -> bool:
    """Tell whether a registered version equals the contract, apart from units and meanings that one lacks."""
    comparison = compare(contract.schema, inherit(version, contract))
    return comparison.complete and all(change.kind == Kind.ANNOTATION_ADDED for change in comparison.changes)

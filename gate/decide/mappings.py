"""Mappings, which make an approved change fit the table, and their effect on a schema."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from msgspec.structs import replace

from gate.model.columns import list_of
from gate.model.widening import as_decimal, decimal_of, join
from registry.model import paths
from registry.model.schema import Schema, fields_by_path, rewrite
from registry.model.types import (
    FLOAT64,
    INT64,
    Decimal,
    Field,
    Float,
    Integer,
    List,
    Record,
    Type,
    Value,
    describe,
)
from registry.model.units import same_meaning, same_unit


class When(Value, frozen=True):
    """The condition under which a mapping applies to an incoming field. Other fields land unchanged."""

    unit: str | None = None
    meaning: str | None = None
    type: str | None = None

    def matches(self, field: Field) -> bool:
        return (
            (self.unit is None or (field.unit is not None and same_unit(self.unit, field.unit)))
            and (self.meaning is None or same_meaning(self.meaning, field.meaning or ""))
            and self.type in (None, describe(field.type))
        )


class Move(Value, frozen=True, tag_field="mapping", tag="move"):
    """Lands the field at `path` in `to`, unless the record has a field there already."""

    path: str
    to: str
    when: When = When()


class Convert(Value, frozen=True, tag_field="mapping", tag="convert"):
    """Multiplies values by `factor`, a fraction such as "1/100", to land as `type` in `unit`."""

    path: str
    factor: str
    type: Type
    unit: str | None = None
    when: When = When()


class SameMeaning(Value, frozen=True, tag_field="mapping", tag="same_meaning"):
    """Treats an incoming field's wording of its meaning as the column's own, `meaning`."""

    path: str
    meaning: str
    when: When


class AsJson(Value, frozen=True, tag_field="mapping", tag="as_json"):
    path: str


Mapping: TypeAlias = Move | Convert | SameMeaning | AsJson
MappingStep: TypeAlias = Move | Convert


@dataclass(frozen=True)
class Mapped:
    """A schema after mapping, and the steps that each of its records must go through, in order."""

    schema: Schema
    steps: tuple[MappingStep, ...] = ()

    def origin(self, path: str) -> str:
        """Return the producer's path for the field that lands at `path`."""
        for step in reversed(self.steps):
            if isinstance(step, Move):
                path = paths.rebase(path, step.to, step.path)
        return path

    def destination(self, path: str) -> str:
        return destination(path, self.steps)


def destination(path: str, steps: Iterable[MappingStep]) -> str:
    for step in steps:
        if isinstance(step, Move):
            path = paths.rebase(path, step.path, step.to)
    return path


def apply_mappings(schema: Schema, mappings: Iterable[Mapping]) -> Mapped:
    steps: list[MappingStep] = []
    for mapping in mappings:
        fields = fields_by_path(schema)
        field = fields.get(mapping.path)
        if field is None or isinstance(mapping, AsJson) or not mapping.when.matches(field):
            continue
        match mapping:
            case Move(path, to) if to not in fields:
                schema = put(remove(schema, path), to, replace(field, aliases=()))
                steps.append(Move(path, to))
            case Convert(path, factor, column, unit):
                type_ = converted_type(field.type, Fraction(factor), column)
                schema = put(schema, path, replace(field, type=type_, unit=unit or field.unit))
                steps.append(Convert(path, factor, type_))
            case SameMeaning(path, meaning):
                schema = put(schema, path, replace(field, meaning=meaning))
    return Mapped(schema, tuple(steps))


def converted_type(incoming: Type, factor: Fraction, column: Type) -> Type:
    """Return the column's type, widened enough to hold incoming values times `factor`."""
    if isinstance(incoming, List) and isinstance(column, List):
        return list_of(converted_type(incoming.item.type, factor, column.item.type))
    if not isinstance(column, Integer | Decimal):
        return FLOAT64 if isinstance(column, Float) else column
    if isinstance(incoming, Integer) and isinstance(column, Integer) and not _places(factor):
        return INT64 if factor > 1 else Integer(max(incoming.bits, column.bits))
    if factor == 1 and not isinstance(incoming, Integer | Decimal):
        return column
    digits = as_decimal(incoming if isinstance(incoming, Integer | Decimal) else column)
    integer_digits = digits.integer_digits + _magnitude(factor)
    return join(column, decimal_of(max(integer_digits, 0), digits.scale + _places(factor))) or column


def _places(factor: Fraction) -> int:
    """Return the decimal places that multiplying by `factor` adds, when the product is a finite decimal."""
    denominator = factor.denominator
    return max(max(n for n in range(denominator.bit_length()) if denominator % p**n == 0) for p in (2, 5))


def _magnitude(factor: Fraction) -> int:
    """Return the most digits that multiplying by `factor` adds before the point."""
    digits = len(str(factor.numerator)) - len(str(factor.denominator))
    return digits if factor <= Fraction(10) ** digits else digits + 1


def put(schema: Schema, path: str, field: Field) -> Schema:
    """Return the schema with `field` at `path`, adding any missing records above it."""
    fields = fields_by_path(schema)
    if path in fields:
        old = fields[path]
        return rewrite(schema, lambda at, each: replace(field, name=old.name) if at == path else each)
    parent = paths.parent(path)
    holder = fields.get(parent) or Field("", Record((), open=True), required=False, nullable=True)
    if not isinstance(holder.type, Record):
        return schema
    inner = (*holder.type.fields, replace(field, name=str(paths.steps(path)[-1])))
    return put(schema, parent, replace(holder, type=replace(holder.type, fields=inner)))


def remove(schema: Schema, path: str) -> Schema:
    parent, name = paths.parent(path), paths.steps(path)[-1]

    def without(at: str, field: Field) -> Field:
        if at != parent or not isinstance(field.type, Record):
            return field
        kept = tuple(inner for inner in field.type.fields if inner.name != name)
        return replace(field, type=replace(field.type, fields=kept))

    return rewrite(schema, without)


def describe_mapping(mapping: Mapping) -> str:
    if isinstance(mapping, AsJson):
        return f"`{mapping.path}` lands as one JSON column"
    when = mapping.when
    conditions = (
        when.unit and f"in {when.unit}",
        when.meaning and f'meaning "{when.meaning}"',
        when.type and f"as {when.type}",
    )
    incoming = " ".join(filter(None, (f"`{mapping.path}`", *conditions)))
    match mapping:
        case Move(_, to):
            return f"{incoming} lands in `{to}`"
        case Convert(_, factor, type_, unit):
            return f"{incoming} lands times {factor}, {f'in {unit}' if unit else f'as {describe(type_)}'}"
        case SameMeaning(_, meaning):
            return f'{incoming} counts as "{meaning}"'

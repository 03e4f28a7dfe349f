"""Mappings, which make an approved change fit the table, and their effect on a schema."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from msgspec.structs import replace

from gate.model.columns import item_type, list_of
from gate.model.encryption import PLAINTEXT
from gate.model.semantics import effective, value_meanings, value_units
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
    Scalar,
    Type,
    Value,
    describe,
)
from registry.model.units import same_meaning, same_unit


class When(Value, frozen=True):
    """The condition under which a mapping applies to an incoming field. Other fields land unchanged.

    `moved_from` is the `path` of an earlier move. The mapping then applies only to what the last such move
    has brought, and not to a field that arrived under the table's own name.
    """

    unit: str | None = None
    meaning: str | None = None
    type: str | None = None
    moved_from: str | None = None

    def matches(self, field: Field) -> bool:
        """Tell whether a field of an `effective` schema meets the condition, in any item or branch."""
        meanings = value_meanings(field) or [PLAINTEXT]
        return (
            (self.unit is None or any(same_unit(self.unit, unit) for unit in value_units(field)))
            and (self.meaning is None or any(same_meaning(self.meaning, each) for each in meanings))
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


class AsText(Value, frozen=True, tag_field="mapping", tag="as_text"):
    """Lands the values that the column at `path` cannot hold in a text column beside it."""

    path: str


Mapping: TypeAlias = Move | Convert | SameMeaning | AsJson | AsText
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


def last_move_to(path: str, mappings: Sequence[Mapping]) -> Move | None:
    """Return the last move that brings a field to `path`, alone or inside a record."""
    moves = (each for each in reversed(mappings) if isinstance(each, Move))
    return next((each for each in moves if paths.within(path, each.to)), None)


def limited_to_renamed(mappings: Sequence[Mapping]) -> tuple[Mapping, ...]:
    """Return one approval's mappings, with those that follow a rename limited to the fields that it moves.

    A unit or a meaning tells the new form under any name. A type does not, as the old form may have it too.
    """

    def limited(at: int, mapping: Mapping) -> Mapping:
        if not isinstance(mapping, Convert | Move) or mapping.when.unit or mapping.when.meaning:
            return mapping
        is_rename = isinstance(mapping, Move) and not mapping.when.type
        move = None if is_rename else last_move_to(mapping.path, mappings[:at])
        return replace(mapping, when=replace(mapping.when, moved_from=move.path)) if move else mapping

    return tuple(limited(at, each) for at, each in enumerate(mappings))


def apply_mappings(schema: Schema, mappings: Iterable[Mapping]) -> Mapped:
    """Apply, in order, each mapping whose condition the field's origin, unit, meaning and type meet."""
    steps: list[MappingStep] = []
    moved_from: set[str | None] = {None}
    for mapping in mappings:
        if isinstance(mapping, AsJson | AsText):
            continue
        has_origin = mapping.when.moved_from in moved_from
        if isinstance(mapping, Move):
            moved_from.discard(mapping.path)
        if not has_origin or mapping.path not in (fields := fields_by_path(schema)):
            continue
        field, incoming = fields[mapping.path], fields_by_path(effective(schema))[mapping.path]
        if not mapping.when.matches(incoming):
            continue
        # A JSON record may have an undeclared field in the place to which the declared one moves.
        move = last_move_to(mapping.path, steps)
        when = When(moved_from=move.path if move else None)
        match mapping:
            case Move(path, to) if to not in fields:
                # A field that leaves a record with a unit takes that unit with it.
                moved = field if paths.parent(path) == paths.parent(to) else incoming
                schema = put(remove(schema, path), to, replace(moved, aliases=()))
                steps.append(Move(path, to, when))
                moved_from.add(path)
            case Convert(path, factor) if converted := _converted(mapping, field, incoming):
                schema = put(schema, path, converted)
                steps.append(Convert(path, factor, converted.type, when=when))
            case SameMeaning(path, meaning):
                schema = put(schema, path, replace(field, meaning=meaning))
    return Mapped(schema, tuple(steps))


def _converted(mapping: Convert, field: Field, incoming: Field) -> Field | None:
    """Return the field after a conversion, or None if the conversion was approved for another form of it."""
    is_list = isinstance(field.type, List)
    if not isinstance(item_type(field.type), Scalar) or is_list != isinstance(mapping.type, List):
        return None
    values = incoming.type.item if isinstance(incoming.type, List) else incoming
    unit, factor = mapping.unit, Fraction(mapping.factor)
    if values.unit and not mapping.when.unit:
        # The approval was for a change of type, and says nothing about other units than the column's.
        if unit and not same_unit(unit, values.unit):
            return None
        unit = unit or (values.unit if factor == 1 else f"{1 / factor} * {values.unit}")
    type_ = converted_type(field.type, factor, mapping.type)
    meaning = values.meaning if is_list else field.meaning
    return replace(field, type=type_, unit=unit or field.unit, meaning=meaning)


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
        return rewrite(schema, lambda *_: replace(field, name=old.name), only=path)
    parent = paths.parent(path)
    holder = fields.get(parent) or Field("", Record((), open=True), required=False, nullable=True)
    if not isinstance(holder.type, Record):
        return schema
    inner = (*holder.type.fields, replace(field, name=str(paths.steps(path)[-1])))
    return put(schema, parent, replace(holder, type=replace(holder.type, fields=inner)))


def remove(schema: Schema, path: str) -> Schema:
    parent, name = paths.parent(path), paths.steps(path)[-1]

    def without(_: str, field: Field) -> Field:
        if not isinstance(field.type, Record):
            return field
        kept = tuple(inner for inner in field.type.fields if inner.name != name)
        return replace(field, type=replace(field.type, fields=kept))

    return rewrite(schema, without, only=parent)


def describe_mapping(mapping: Mapping) -> str:
    if isinstance(mapping, AsJson):
        return f"{f'`{mapping.path}`' if mapping.path else 'the whole record'} lands as one JSON column"
    if isinstance(mapping, AsText):
        return f"`{mapping.path}` lands as text where its column cannot hold it"
    when = mapping.when
    conditions = (
        when.moved_from and f"from `{when.moved_from}`",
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

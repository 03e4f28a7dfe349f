"""Guesses which new key of held plain JSON stands for a missing one. Only names and values can tell."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from gate.decide.field_names import QUALIFIERS, are_alike, differing_units, words_of
from gate.decide.rejection import OBSERVED_JSON, Rejection
from gate.model.columns import item_type
from gate.model.shape import Shape
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Boolean, Decimal, Float, Integer, List, Record, Type
from registry.model.units import conversion_factor

_MOST_PAIRS = 10_000  # Bounds the work when very many keys come and go at once.


class RenamedKey(NamedTuple):
    """The key `new` may be the table's `old`, once it is multiplied by `factor`."""

    old: str
    new: str
    factor: Fraction
    has_like_name: bool


def renamed_keys(rejection: Rejection, shape: Shape) -> list[RenamedKey]:
    """Pair each missing key with the one new key beside it that has a like name, or else a fitting type."""
    if rejection.label != OBSERVED_JSON or not (rejection.matrix and rejection.schema):
        return []
    changes = (each.change for each in rejection.matrix.refused)
    missing = sorted({each.path for each in changes if each.kind == Kind.REMOVED_REQUIRED})
    known = shape.by_path.keys() | shape.records | {paths.ROOT}
    added = {path: each.type for path, each in fields_by_path(rejection.schema).items() if path not in known}
    if len(missing) * len(added) > _MOST_PAIRS:
        return []
    pairs = [pair for old in missing for new in added if (pair := _pair(old, new, added[new], shape))]
    alike = [each for each in pairs if each.has_like_name]
    taken = {path for each in alike for path in (each.old, each.new)}
    pairs = [*alike, *(each for each in pairs if each.old not in taken and each.new not in taken)]
    uses = Counter(path for each in pairs for path in (each.old, each.new))
    return [each for each in pairs if uses[each.old] == uses[each.new] == 1]


def _pair(old: str, new: str, observed: Type, shape: Shape) -> RenamedKey | None:
    column = shape.by_path.get(old)
    stored = column.type if column else Record(()) if old in shape.records else None
    if stored is None or paths.parent(old) != paths.parent(new) or _sort(stored) != _sort(observed):
        return None
    before, after = words_of(old), words_of(new)
    is_number = _sort(item_type(stored)) == "number"
    units = differing_units(before, after) if is_number else set()
    factor = _factor(units, after, stored, shape.semantics_of(old).unit) if units else Fraction(1)
    if factor is None or (set(before) ^ set(after)) & QUALIFIERS:
        return None
    return RenamedKey(old, new, factor, are_alike(before, after, is_text=not is_number))


def other_unit(old: str, new: str, shape: Shape) -> tuple[bool, Fraction | None]:
    """Tell whether a number's new name implies another unit than its column's, and the factor if known."""
    column, unit = shape.by_path.get(old), shape.semantics_of(old).unit
    if column is None or _sort(item_type(column.type)) != "number":
        return False, None
    after = words_of(new)
    units = differing_units(words_of(old), after)
    named = units.intersection(after)
    if not units or (named and unit and named <= set(unit.lower().split())):
        return False, None
    factor = _factor(units, after, column.type, unit)
    return factor != 1, factor


def _sort(type_: Type) -> str:
    """Return how JSON writes the values of a type."""
    if isinstance(type_, List):
        return f"list of {_sort(type_.item.type)}"
    if isinstance(type_, Integer | Float | Decimal):
        return "number"
    return "object" if isinstance(type_, Record) else "boolean" if isinstance(type_, Boolean) else "text"


def _factor(differing: set[str], words: list[str], stored: Type, unit: str | None) -> Fraction | None:
    """Return the factor from the unit in a new key's name to the column's, or None if that is unknown."""
    if len(named := differing.intersection(words)) != 1:
        return None
    word = named.pop()
    if unit:
        return conversion_factor(f"{unit} cents" if word == "cents" else word, unit)
    values = item_type(stored)
    return Fraction(1, 100) if word == "cents" and isinstance(values, Decimal) and values.scale else None

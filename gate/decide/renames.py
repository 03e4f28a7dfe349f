"""Finds the fields of a held schema that are likely to be old fields under a new name."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from fractions import Fraction
from typing import NamedTuple

from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.model.columns import column_type, item_type
from gate.model.semantics import effective, value_units
from gate.model.widening import join
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Field, Float, Integer, Record, String
from registry.model.units import conversion_factor, is_known_unit, same_meaning, same_unit

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
# A name that gains or loses one of these measures something else.
_QUALIFIERS = frozenset({"gross", "net", "min", "max", "avg", "mean", "old", "previous", "not"})


class Rename(NamedTuple):
    """The table's field `old` is now called `new`. It `fits` if a mapping is known to land it correctly."""

    old: str
    new: str
    old_unit: str | None
    new_unit: str | None
    fits: bool

    @property
    def changes_unit(self) -> bool:
        return bool(self.old_unit and self.new_unit and not same_unit(self.old_unit, self.new_unit))

    @property
    def factor(self) -> Fraction | None:
        return conversion_factor(self.new_unit or "", self.old_unit or "") if self.changes_unit else None


def likely_renames(rejection: Rejection, state: StreamState) -> Iterator[Rename]:
    """Yield the renames that the schema declares with an alias, or that the two names suggest."""
    refused = rejection.matrix.refused if rejection.matrix else ()
    guesses = {
        each.change.path: each.change.possible_rename for each in refused if each.change.possible_rename
    }
    aliased = {each.change.path: each.change.after for each in refused if each.change.kind == Kind.RENAMED}
    fields = fields_by_path(effective(rejection.schema)) if rejection.schema and (guesses or aliased) else {}
    taken = set()
    for old, new in (*aliased.items(), *(pair for pair in guesses.items() if pair[0] not in aliased)):
        if new is None or new not in fields or new in taken:
            continue
        stored, field = state.shape.semantics_of(old), fields[new]
        unit = next(iter(value_units(field)), None)
        meanings_agree = (
            same_meaning(stored.meaning, field.meaning) if stored.meaning and field.meaning else None
        )
        if old in aliased or _are_alike(
            old, new, states_unit=bool(unit), means_the_same=bool(meanings_agree)
        ):
            taken.add(new)
            rename = Rename(old, new, stored.unit, unit, fits=False)
            yield rename._replace(fits=meanings_agree is not False and _fits(rename, field, state))


def _are_alike(old: str, new: str, *, states_unit: bool, means_the_same: bool) -> bool:
    """Tell whether two names differ only by a word more or less, by case, or by a few letters.

    They are never alike if the difference is a unit that the new field does not state, as in `amount_cents`.
    """
    before, after = (
        [each.lower() for each in _WORD.findall(str(paths.steps(name)[-1]))] for name in (old, new)
    )
    differing = set(before) ^ set(after)
    units = {
        word for word in differing if is_known_unit(word) or is_known_unit(word.upper()) or word == "cents"
    }
    if differing & _QUALIFIERS or (units and not states_unit):
        return False
    first, second = set(before) - units, set(after) - units
    if means_the_same or (first and second and (first <= second or second <= first)):
        return True
    is_numbered = any(word.isdecimal() for word in differing)
    return not is_numbered and SequenceMatcher(None, "".join(before), "".join(after)).ratio() >= 0.85


def _fits(rename: Rename, field: Field, state: StreamState) -> bool:
    column = state.shape.by_path.get(rename.old)
    if column is None:
        is_known = any(paths.overlap(rename.old, path) for path in state.shape.by_path)
        is_record = isinstance(field.type, Record)
        return is_known and not rename.changes_unit and (is_record or rename.old not in state.shape.records)
    old, new = item_type(column.type), item_type(column_type(field.type))
    if rename.changes_unit:
        return rename.factor is not None and all(
            isinstance(each, Integer | Float | Decimal) for each in (old, new)
        )
    return join(column.type, column_type(field.type)) is not None and isinstance(old, String) == isinstance(
        new, String
    )

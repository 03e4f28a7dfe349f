"""Finds the fields of a held schema that are likely to be old fields under a new name."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from fractions import Fraction
from typing import NamedTuple

from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.model.columns import column_type, item_type
from gate.model.semantics import conflicts, effective, semantics_in, value_units
from gate.model.widening import join
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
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
        before, after = _words(old), _words(new)
        is_text = isinstance(item_type(field.type), String | Record)
        if old in aliased or meanings_agree or _are_alike(before, after, is_text=is_text):
            taken.add(new)
            rename = Rename(old, new, stored.unit, unit, fits=False)
            differing = set(before) ^ set(after)
            letters = {words[0] for words in (before, after) if len("".join(words)) == 1}  # Not symbols.
            # Names that differ by a unit, as `amount_cents` does, need both units stated.
            knows_units = bool(stored.unit and unit) or not any(map(_is_unit, differing - letters))
            is_same = meanings_agree is not False and (old in aliased or not differing & _QUALIFIERS)
            yield rename._replace(fits=knows_units and is_same and _fits(rename, field, state))


def _words(path: str) -> list[str]:
    return [each.lower() for each in _WORD.findall(str(paths.steps(path)[-1]))]


def _is_unit(word: str) -> bool:
    return word == "cents" or is_known_unit(word) or is_known_unit(word.upper())


def _are_alike(before: list[str], after: list[str], *, is_text: bool) -> bool:
    """Tell whether two names differ only by a unit, by case, by a few letters or, for text, by a word.

    A number with a word more, such as `tax_amount`, usually measures something else.
    """
    first, second = ({word for word in words if not _is_unit(word)} for words in (before, after))
    if first and second and (first == second or (is_text and (first < second or second < first))):
        return True
    is_respelled = len(before) == len(after) and not any(each.isdecimal() for each in first ^ second)
    likeness = SequenceMatcher(None, "".join(before), "".join(after)).ratio()
    return likeness == 1 or (is_respelled and likeness >= 0.9)


def _fits(rename: Rename, field: Field, state: StreamState) -> bool:
    column = state.shape.by_path.get(rename.old)
    if column is None:
        is_known = any(paths.overlap(rename.old, path) for path in state.shape.by_path)
        is_record = isinstance(field.type, Record)
        return (
            is_known
            and _has_same_semantics(rename, field, state)
            and (is_record or rename.old not in state.shape.records)
        )
    old, new = item_type(column.type), item_type(column_type(field.type))
    if rename.changes_unit:
        return rename.factor is not None and all(
            isinstance(each, Integer | Float | Decimal) for each in (old, new)
        )
    return (
        _has_same_semantics(rename, field, state)
        and join(column.type, column_type(field.type)) is not None
        and isinstance(old, String) == isinstance(new, String)
    )


def _has_same_semantics(rename: Rename, field: Field, state: StreamState) -> bool:
    """Tell whether the field, and all inside it, has the units, meanings and zones of its old place."""
    steps = paths.steps(rename.old)
    places = (
        (paths.join([*steps, *paths.steps(inner)]), each)
        for inner, each in semantics_in(Schema(field)).items()
    )
    return not any(any(conflicts(path, state.shape.semantics_of(path), each)) for path, each in places)

"""Finds the fields of a held schema that are likely to be old fields under a new name."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from fractions import Fraction
from typing import NamedTuple

from gate.decide.rejection import Rejection
from gate.decide.requested_mappings import stored_type
from gate.decide.state import StreamState
from gate.model.columns import column_type, item_type
from gate.model.semantics import Semantics, conflicts, effective, semantics_in, value_units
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
    """The table's field `old`, which has the `stored` semantics, is now the `field` at `new`."""

    old: str
    new: str
    stored: Semantics
    field: Field
    is_aliased: bool

    @property
    def old_unit(self) -> str | None:
        return self.stored.unit

    @property
    def new_unit(self) -> str | None:
        return next(iter(value_units(self.field)), None)

    @property
    def meanings_agree(self) -> bool | None:
        """Whether the two fields mean the same, or None unless both state a meaning."""
        old, new = self.stored.meaning, self.field.meaning
        return same_meaning(old, new) if old and new else None

    @property
    def changes_unit(self) -> bool:
        return bool(self.old_unit and self.new_unit and not same_unit(self.old_unit, self.new_unit))

    @property
    def factor(self) -> Fraction | None:
        return conversion_factor(self.new_unit or "", self.old_unit or "") if self.changes_unit else None


def likely_renames(rejection: Rejection, state: StreamState) -> list[Rename]:
    """Return the renames that the schema declares with an alias, or that names or meanings suggest."""
    by_new_path: dict[str, Rename] = {}
    for each in filter(_is_likely, _candidates(rejection, state)):
        by_new_path.setdefault(each.new, each)
    return list(by_new_path.values())


def can_land(rename: Rename, state: StreamState) -> bool:
    """Tell whether a mapping is known to land the new field correctly in the old one's column."""
    return _measures_the_same(rename) and _fits(rename, state)


def _candidates(rejection: Rejection, state: StreamState) -> Iterator[Rename]:
    """Yield the refused changes that are aliases, and then those that the diff takes for possible renames."""
    changes = [each.change for each in rejection.matrix.refused] if rejection.matrix else []
    aliased = {each.path: each.after for each in changes if each.kind == Kind.RENAMED}
    guessed = {each.path: each.possible_rename for each in changes if each.possible_rename}
    pairs = [*aliased.items(), *(pair for pair in guessed.items() if pair[0] not in aliased)]
    fields = fields_by_path(effective(rejection.schema)) if rejection.schema and pairs else {}
    for old, new in pairs:
        if new is not None and new in fields:
            yield Rename(old, new, state.shape.semantics_of(old), fields[new], old in aliased)


def _is_likely(rename: Rename) -> bool:
    if rename.is_aliased or rename.meanings_agree:
        return True
    before, after = _words(rename.old), _words(rename.new)
    if rename.factor and all(map(_is_unit, before + after)):  # As `km` and `m` are.
        return True
    return _are_alike(before, after, is_text=isinstance(item_type(rename.field.type), String | Record))


def _measures_the_same(rename: Rename) -> bool:
    before, after = _words(rename.old), _words(rename.new)
    differing = set(before) ^ set(after)
    if rename.meanings_agree is False or (differing & _QUALIFIERS and not rename.is_aliased):
        return False
    letters = {words[0] for words in (before, after) if len("".join(words)) == 1}  # Not symbols.
    # Names that differ by a unit, as `amount_cents` does, need both units stated.
    return bool(rename.old_unit and rename.new_unit) or not any(map(_is_unit, differing - letters))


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


def _fits(rename: Rename, state: StreamState) -> bool:
    column, field = state.shape.by_path.get(rename.old), rename.field
    if rename.changes_unit:
        types = stored_type(rename.old, state), column_type(field.type)
        numbers = (each and isinstance(item_type(each), Integer | Float | Decimal) for each in types)
        return rename.factor is not None and all(numbers)
    if column is None:
        is_known = any(paths.overlap(rename.old, path) for path in state.shape.by_path)
        is_record = isinstance(field.type, Record)
        return (
            is_known
            and _has_same_semantics(rename, state)
            and (is_record or rename.old not in state.shape.records)
        )
    old, new = item_type(column.type), item_type(column_type(field.type))
    return (
        _has_same_semantics(rename, state)
        and join(column.type, column_type(field.type)) is not None
        and isinstance(old, String) == isinstance(new, String)
    )


def _has_same_semantics(rename: Rename, state: StreamState) -> bool:
    """Tell whether the field, and all inside it, has the units, meanings and zones of its old place."""
    steps = paths.steps(rename.old)
    places = (
        (paths.join([*steps, *paths.steps(inner)]), each)
        for inner, each in semantics_in(Schema(rename.field)).items()
    )
    return not any(any(conflicts(path, state.shape.semantics_of(path), each)) for path, each in places)

"""Finds the fields of a held schema that are likely to be old fields under a new name."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from gate.decide.field_names import QUALIFIERS, are_alike, differing_units, is_unit, words_of
from gate.decide.mappings import Mapping, Move
from gate.decide.matrix import Matrix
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
from registry.model.units import conversion_factor, same_meaning, same_unit

_GONE = (Kind.REMOVED_REQUIRED, Kind.REMOVED_OPTIONAL, Kind.RENAMED)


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


def unmet_renames(matrix: Matrix, mappings: Sequence[Mapping]) -> list[Move]:
    """Return the renames into fields that some refused records lack even after the mappings."""
    moves = [each for each in mappings if isinstance(each, Move)]
    gone = {each.change.path for each in matrix.refused if each.change.kind in _GONE}
    moved_on = {path for path in gone for each in moves if paths.within(path, each.path)}
    return [each for each in moves if each.to in gone - moved_on]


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
    before, after = words_of(rename.old), words_of(rename.new)
    if rename.factor and all(map(is_unit, before + after)):  # As `km` and `m` are.
        return True
    return are_alike(before, after, is_text=isinstance(item_type(rename.field.type), String | Record))


def _measures_the_same(rename: Rename) -> bool:
    before, after = words_of(rename.old), words_of(rename.new)
    differing = set(before) ^ set(after)
    if rename.meanings_agree is False or (differing & QUALIFIERS and not rename.is_aliased):
        return False
    # Names that differ by a unit, as `amount_cents` does, need both units stated.
    return bool(rename.old_unit and rename.new_unit) or not differing_units(before, after)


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

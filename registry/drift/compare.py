"""Walks two schemas together and lists how they differ."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import astuple, replace

from registry.drift.changes import COMPLETENESS, Change, Comparison, Unjudged
from registry.drift.constraints import constraint_changes, length_as_constraint
from registry.drift.kinds import Kind
from registry.drift.numbers import encoding_change, number_changes, type_name
from registry.drift.pairing import likely_renames, pair_branches, pair_fields
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.paths import Inside
from registry.model.schema import Schema, digest
from registry.model.types import Field, List, Map, Null, Record, String, Union, describe
from registry.model.units import same_meaning, same_unit

ANY_VALUE = "any value"
# Each changed branch of a union is tried against each other. Past this, unions are left to a person.
_MAX_BRANCH_PAIRS = 1_000_000

_Keywords = tuple[tuple[str, str], ...]


@lru_cache(8)
def compare(old: Schema, new: Schema) -> Comparison:
    walk = _Walk(old, new)
    walk.field(old.root, new.root, paths.ROOT, paths.ROOT)
    if not (old.complete and new.complete):
        walk.unjudged.add(Unjudged(paths.ROOT, COMPLETENESS, "complete" if new.complete else "partial"))
    changes = sorted(walk.changes, key=lambda change: [each or "" for each in astuple(change)])
    unjudged = sorted(walk.unjudged, key=lambda gap: [each or "" for each in astuple(gap)])
    return Comparison(tuple(changes), tuple(unjudged))


class _Walk:
    """Collects two schemas' differences. `path` is a field's old path, and `new_path` its new path."""

    def __init__(self, old: Schema, new: Schema) -> None:
        self._sql_types = new.sql_types
        self._sees_additions = old.complete
        self._sees_removals = new.complete
        self._are_odcs = old.is_odcs and new.is_odcs
        self._is_producer_under_odcs = old.is_odcs and not new.sql_types
        self._branch_pairs_left = _MAX_BRANCH_PAIRS
        self.changes: set[Change] = set()
        self.unjudged: set[Unjudged] = set()

    def field(self, old: Field, new: Field, path: str, new_path: str) -> None:
        if old == new:
            return
        kinds, names = type_changes(old.type, new.type), None
        if recoded := encoding_change(old, new):
            kinds, names = [recoded], (type_name(old), type_name(new))
        if kinds == [Kind.TYPE_NARROWED] and not self._sql_types and _both_text(old, new):
            # The column is unbounded text, so nothing narrows.
            kinds, old, new = [], length_as_constraint(old), length_as_constraint(new)
        self.changes.update(Change(path, kind, *(names or _described(old, new))) for kind in kinds)
        self.changes.update(_presence_changes(path, old, new), _annotation_changes(path, old, new))
        self.unjudged.update(_unjudged(path, old.unjudged, new.unjudged))
        if self._are_odcs:  # A schema of another format has no way to repeat these keywords.
            self.unjudged.update(_unjudged(path, old.odcs, _without_first_classification(old, new)))
        # Rules about values of one type say nothing about values of another.
        if Kind.TYPE_CHANGED not in kinds and Null() not in (old.type, new.type):
            self.changes.update(_value_changes(path, old, new), constraint_changes(path, old, new))
        match old.type, new.type:
            case Record() as before, Record() as after:
                if self._is_producer_under_odcs:
                    after = _with_written_fields_required(before, after, new)
                self._record(before, after, path, new_path)
            case (List(first), List(second)) | (Map(first), Map(second)):
                step = Inside.ITEMS if isinstance(old.type, List) else Inside.VALUES
                self.field(first, second, paths.child(path, step), paths.child(new_path, step))
            case Union() as were, Union() as are:
                self._union(were, are, path, new_path)

    def _record(self, old: Record, new: Record, parent: str, new_parent: str) -> None:
        paired = pair_fields(old.fields, new.fields)
        self.changes.update(number_changes(old, new, paired, parent))
        for field in old.fields:
            if successor := paired.get(field.name):
                path, new_path = paths.child(parent, field.name), paths.child(new_parent, successor.name)
                if successor.name != field.name:
                    self.changes.add(Change(path, Kind.RENAMED, path, new_path))
                self.field(field, successor, path, new_path)
        kept = {field.name for field in paired.values()}
        added = [field for field in new.fields if field.name not in kept and self._sees_additions]
        removed = [field for field in old.fields if field.name not in paired and self._sees_removals]
        for field in added:
            path = paths.child(parent, field.name)
            self.changes.add(Change(path, Kind.ADDED_FIELD, None, describe(field.type)))
        # In Protobuf, a renamed field keeps its number, so there is nothing to guess.
        renames = likely_renames(removed, added) if not _are_numbered(removed, added) else {}
        for field in removed:
            kind = Kind.REMOVED_REQUIRED if field.required else Kind.REMOVED_OPTIONAL
            guess = paths.child(new_parent, renames[field.name]) if renames else None
            self.changes.add(Change(paths.child(parent, field.name), kind, describe(field.type), None, guess))

    def _union(self, old: Union, new: Union, path: str, new_path: str) -> None:
        were, are = set(old.branches), set(new.branches)
        pairs = len(were - are) * len(are - were)
        if pairs > self._branch_pairs_left:
            self.unjudged.add(Unjudged(path, "branches", digest(new)))
            return
        self._branch_pairs_left -= pairs
        paired = pair_branches(old.branches, new.branches)
        for before, after in paired.items():
            self.field(old.branches[before], new.branches[after], path, new_path)
        if len(paired) < len(old.branches):
            self.changes.add(Change(path, Kind.CONSTRAINT_TIGHTENED, _alternatives(old), _alternatives(new)))
        if len(paired) < len(new.branches):
            self.changes.add(Change(path, Kind.CONSTRAINT_LOOSENED, _alternatives(old), _alternatives(new)))


def _with_written_fields_required(contract: Record, written: Record, holder: Field) -> Record:
    """Mark the fields that meet ODCS's `required`, which asks only that there is always a value.

    A Protobuf field without presence always has one, and so has an Avro field with a default.
    """
    is_json = written.open or "additionalProperties" in dict(holder.constraints)
    wanted = {each.name for each in contract.fields if each.required}

    def has_value(field: Field) -> bool:
        return not field.nullable and (
            field.number is not None or (field.default is not None and not is_json)
        )

    fields = (replace(f, required=True) if f.name in wanted and has_value(f) else f for f in written.fields)
    return replace(written, fields=tuple(fields))


def _described(old: Field, new: Field) -> tuple[str, str]:
    return describe(old.type), describe(new.type)


def _are_numbered(removed: list[Field], added: list[Field]) -> bool:
    return all(any(each.number for each in fields) for fields in (removed, added))


def _both_text(old: Field, new: Field) -> bool:
    return isinstance(old.type, String) and isinstance(new.type, String)


def _alternatives(union: Union) -> str:
    names = (
        branch.name if isinstance(branch.type, Record) and branch.name else describe(branch.type)
        for branch in union.branches
    )
    return " | ".join(sorted(names))


def _presence_changes(path: str, old: Field, new: Field) -> Iterator[Change]:
    if old.required and not new.required:
        yield Change(path, Kind.REQUIRED_TO_OPTIONAL, "required", "optional")
    if new.required and not old.required:
        yield Change(path, Kind.OPTIONAL_TO_REQUIRED, "optional", "required")
    if new.nullable and not old.nullable:
        yield Change(path, Kind.NONNULLABLE_TO_NULLABLE, "not null", "nullable")
    if old.nullable and not new.nullable:
        yield Change(path, Kind.NULLABLE_TO_NONNULLABLE, "nullable", "not null")


def _annotation_changes(path: str, old: Field, new: Field) -> Iterator[Change]:
    added, removed = [], {}
    for name, before, after, same, kind in (
        ("unit", old.unit, new.unit, same_unit, Kind.UNIT_CHANGED),
        ("meaning", old.meaning, new.meaning, same_meaning, Kind.MEANING_CHANGED),
    ):
        if before is not None and after is not None:
            if not same(before, after):
                yield Change(path, kind, before, after)
        elif after is not None:
            added.append(f"{name}: {after}")
        elif before is not None:
            removed[f"no {name}"] = f"{name}: {before}"
    if new.deprecated and not old.deprecated:
        added.append("deprecated")
    if added:
        yield Change(path, Kind.ANNOTATION_ADDED, None, "; ".join(added))
    if removed:
        yield Change(path, Kind.ANNOTATION_REMOVED, "; ".join(removed.values()), "; ".join(removed))


def _value_changes(path: str, old: Field, new: Field) -> Iterator[Change]:
    """Yield changes of default and enum. Only the values added or removed are named, so approvals last."""
    if None not in (old.default, new.default) and old.default != new.default:
        yield Change(path, Kind.DEFAULT_CHANGED, old.default, new.default)
    if old.enum is None:
        return
    if new.enum is None:
        yield Change(path, Kind.ENUM_VALUES_ADDED, None, ANY_VALUE)
        return
    if gained := new.enum - old.enum:
        yield Change(path, Kind.ENUM_VALUES_ADDED, None, ", ".join(sorted(gained)))
    if lost := old.enum - new.enum:
        values = ", ".join(sorted(lost))
        yield Change(path, Kind.ENUM_VALUES_REMOVED, values, f"not {values}")


def _unjudged(path: str, old: _Keywords, new: _Keywords) -> Iterator[Unjudged]:
    for keyword in {keyword for keyword, _ in set(old) ^ set(new)}:
        values = [value for name, value in new if name == keyword]
        yield Unjudged(path, keyword, ", ".join(values) or None)


def _without_first_classification(old: Field, new: Field) -> _Keywords:
    """Return the new ODCS keywords. To classify a field that had no classification changes no promise."""
    was_classified = "classification" in dict(old.odcs)
    return tuple(each for each in new.odcs if was_classified or each[0] != "classification")

"""What a value measures: its effective unit, meaning and time zone, and when two of those conflict.

A value's effective unit is the nearest one that is stated on its path: on its own field, on the list, map or
union that holds it, or, for a number, on a record around it. Meanings pass down in the same way, but not
from records, whose meaning describes the record as a whole.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.schema import Schema, children, walk, with_children
from registry.model.types import Decimal, Field, Float, Integer, Record, Union, Value, describe
from registry.model.units import same_meaning, same_unit


class Semantics(Value, frozen=True):
    """The unit, meaning and time zone at one path. Inside a union, each of the `branches` has its own."""

    unit: str | None = None
    meaning: str | None = None
    zoned: bool | None = None
    branches: dict[str, "Semantics"] = msgspec.field(default_factory=dict)

    @property
    def units(self) -> list[str]:
        return [each.unit for each in (self, *self.branches.values()) if each.unit]


@lru_cache(16)
def effective(schema: Schema) -> Schema:
    """Return the schema with every field's effective unit and meaning stated on the field itself."""

    def visit(field: Field, unit: str | None, meaning: str | None, record_unit: str | None) -> Field:
        is_number = isinstance(field.type, Integer | Float | Decimal)
        unit, meaning = field.unit or unit or (record_unit if is_number else None), field.meaning or meaning
        passed = (
            (None, None, unit or record_unit)
            if isinstance(field.type, Record)
            else (unit, meaning, record_unit)
        )
        inner = tuple(visit(each, *passed) for _, each in children(field, paths.ROOT))
        return replace(with_children(field, inner), unit=unit, meaning=meaning)

    return replace(schema, root=visit(schema.root, None, None, None))


def value_units(field: Field) -> list[str]:
    """Return the units of the values in a field of an `effective` schema, or else the field's own."""
    found = [each.unit for _, each in walk(field) if each.unit and not children(each, paths.ROOT)]
    return list(dict.fromkeys(found or filter(None, [field.unit])))


def value_meanings(field: Field) -> list[str]:
    """Return the meanings of a field and of its items and branches, but not those inside its records."""
    return [each.meaning for path, each in walk(field) if each.meaning and not outermost(path)]


def outermost(path: str) -> str:
    """Return the list or map that a path of items belongs to, and any other path as it is."""
    return path.rstrip("[]{}")


@lru_cache(16)
def semantics_in(schema: Schema) -> Mapping[str, Semantics]:
    """Return the effective semantics of each path that has any."""
    found: dict[str, Semantics] = {}

    def visit(path: str, field: Field, branch: str) -> None:
        # A container's unit says nothing if the values inside it state another.
        unit = (
            field.unit if field.unit and all(same_unit(field.unit, u) for u in value_units(field)) else None
        )
        stated = Semantics(unit, field.meaning, getattr(field.type, "zoned", None))
        if stated != Semantics():
            found[path] = merged(
                found.get(path, Semantics()), Semantics(branches={branch: stated}) if branch else stated
            )
        for inner_path, inner in children(field, path):
            name = (
                f"{branch}/{inner.name or describe(inner.type)}" if isinstance(field.type, Union) else branch
            )
            visit(inner_path, inner, name)

    visit(paths.ROOT, effective(schema).root, "")
    return found


def merged(old: Semantics, new: Semantics) -> Semantics:
    """Return `old`, with what it does not state taken from `new`."""
    zoned = new.zoned if old.zoned is None else old.zoned
    branches = {
        name: merged(old.branches.get(name, Semantics()), each) for name, each in new.branches.items()
    }
    return Semantics(old.unit or new.unit, old.meaning or new.meaning, zoned, old.branches | branches)


def conflicts(path: str, old: Semantics, new: Semantics) -> Iterator[Change]:
    """Yield each way in which values with `new` semantics would differ from those stored at the path."""
    if not (old.branches or new.branches):
        yield from _differences(path, old, new)
        return
    gone = [each for name, each in old.branches.items() if name not in new.branches]
    # Release 0.1.0 stored one branch's semantics as the path's own, so any branch may be that one.
    if old.branches or all(list(_differences(path, old, each)) for each in new.branches.values()):
        gone.append(old)
    for name, incoming in {**new.branches, "": new}.items():
        if name in old.branches:
            yield from _differences(path, old.branches[name], incoming)
            continue
        # A new branch may be one that is gone, with another type, so it must agree with one of those.
        for aspect in ("unit", "meaning"):
            known = [Semantics(**{aspect: value}) for each in gone if (value := getattr(each, aspect))]
            if known and all(list(_differences(path, each, incoming)) for each in known):
                yield from _differences(path, known[0], incoming)


def without_repeats(changes: Mapping[tuple[str, Kind], Change]) -> list[Change]:
    """Report a conflict once, at the place where a mapping can resolve it.

    That is the list or map if its items have the same conflict, and a record's fields rather than the record.
    """
    repeats = set()
    for (path, kind), change in changes.items():
        for outer in (paths.ROOT, *paths.ancestors(path)) if path else ():
            if (other := changes.get((outer, kind))) and (other.before, other.after) == (
                change.before,
                change.after,
            ):
                is_item = outermost(path) == outermost(outer)
                if is_item or kind == Kind.UNIT_CHANGED:
                    repeats.add((path if is_item else outer, kind))
    return [change for key, change in changes.items() if key not in repeats]


def _differences(path: str, old: Semantics, new: Semantics) -> Iterator[Change]:
    if old.unit and new.unit and not same_unit(old.unit, new.unit):
        yield Change(path, Kind.UNIT_CHANGED, old.unit, new.unit)
    if old.meaning and new.meaning and not same_meaning(old.meaning, new.meaning):
        yield Change(path, Kind.MEANING_CHANGED, old.meaning, new.meaning)
    if None not in (old.zoned, new.zoned) and old.zoned != new.zoned:
        before, after = ("zoned", "not zoned") if old.zoned else ("not zoned", "zoned")
        yield Change(path, Kind.TIMEZONE_CHANGED, before, after)

"""Finds the widenings that a loader began and did not finish, and the steps that remain (pure)."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gate.model.widening import join
from gate.sinks.sql import loader_ddl
from gate.sinks.sql.loader_types import reported_type
from registry.errors import InputError
from registry.model.types import Type


class Resumed(NamedTuple):
    """The statements that finish the widenings, and the table's columns once they have run."""

    ddl: list[str]
    columns: dict[str, str]


def owner_of(name: str) -> str | None:
    """Return the column whose widened copy is called `name`, if it is such a copy."""
    prefix = loader_ddl.spare_for("")
    return name[len(prefix) :] if name.lower().startswith(prefix) else None


def resume(dialect: str, table: str, reported: Mapping[str, str], wanted: Mapping[str, Type]) -> Resumed:
    """Finish each widening whose spare column is in the table. `wanted` has the loader's names."""
    ddl, columns = [], dict(reported)
    for spare, name in _spares(dialect, reported, wanted):
        if name not in columns:
            ddl.append(loader_ddl.rename(dialect, table, spare, name))
            columns[name] = columns.pop(spare)
            continue
        old, new = (reported_type(dialect, columns[each], wanted.get(name)) for each in (name, spare))
        if old and new and join(old, new) == old:  # The column was dropped, and someone has added it again.
            ddl += loader_ddl.merge(dialect, table, spare, name, new, old)
            del columns[spare]
        elif old and new and join(old, new) == new:
            ddl += loader_ddl.finish(dialect, table, spare, name, old, new)
            columns[name] = columns.pop(spare)
        else:
            raise InputError(
                f"columns: `{spare}` is left from a widening of `{name}`, but its type is no longer that of "
                f"such a copy. Move any values that `{name}` lacks into it, and drop `{spare}`."
            )
    return Resumed(ddl, columns)


def _spares(
    dialect: str, reported: Mapping[str, str], wanted: Mapping[str, Type]
) -> Iterator[tuple[str, str]]:
    for spare in (each for each in reported if each not in wanted):
        if spare.lower() == loader_ddl.SPARE:
            name = _first_unfinished(dialect, reported[spare], reported, wanted)
        else:
            name = owner_of(spare)
        if name:
            yield spare, name


def _first_unfinished(
    dialect: str, spare_type: str, reported: Mapping[str, str], wanted: Mapping[str, Type]
) -> str | None:
    """Find the owner of release 0.1.0's spare, which does not name one. Columns are altered in order."""
    exact: list[str] = []
    wider: list[str] = []
    for name, type_ in wanted.items():
        new = reported_type(dialect, spare_type, type_)
        old = reported_type(dialect, reported[name], type_) if name in reported else None
        is_narrow = old and new and join(old, new) == new and not loader_ddl.promotes_in_place(old, new)
        if new and join(new, type_) == type_ and (name not in reported or is_narrow):
            (exact if new == type_ else wider).append(name)
    return next(iter(exact or wider), None)

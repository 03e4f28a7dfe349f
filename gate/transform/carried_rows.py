"""Fits a table's old rows to the shape that a rebuild has given it, for those that the archive lacks."""

from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa

from gate.decide.state import StreamState
from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.current import OLD_KEY
from gate.model.messages import contiguous
from gate.model.protection import HASH, Protection
from gate.model.shape import Column, Shape
from gate.model.widening import join
from gate.transform.hashing import Hasher, protect_column
from registry.model.types import Json, String, Type


class NotCarried(Exception):
    """Some row has a value at `path` that the new table cannot hold exactly."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path


def carried_rows(
    rows: pa.Table, old: Shape, state: StreamState, hasher: Hasher, keys: Callable[[pa.Array], pa.Array]
) -> pa.Table:
    """Return the rows without omitted fields, and with the others protected. `keys` protects their keys."""
    found = {each.name: contiguous(rows[each.name]) for each in old.gate_columns}
    found |= {name: keys(found[name]) for name in ("_key", OLD_KEY.name) if name in found}
    protection = state.protection
    for each in filter(None, (state.contract, state.newest)):
        protection = protection.in_schema(each.schema)
    for column in (each for each in old.columns if not state.omits(each.path)):
        present = (name for name in (column.name, column.nanos, column.text) if name)
        if own := {name: contiguous(rows[name]) for name in present if rows[name].null_count < len(rows)}:
            if (new := state.shape.by_path.get(column.path)) is None:
                raise NotCarried(column.path)
            found |= _field(own, column, new, protection, hasher)
    return pa.table(found)


def _field(
    values: dict[str, pa.Array], old: Column, new: Column, protection: Protection, hasher: Hasher
) -> dict[str, pa.Array]:
    inside, is_hashed = protection.inside(old.path), protection.mode(old.path) == HASH
    found: dict[str | None, pa.Array] = {}
    if old.name in values and (is_hashed or isinstance(old.type, Json)):
        found[new.name] = protect_column(values[old.name], old.type, new.type, inside, hasher)
    elif old.name in values:
        found[new.name] = _retyped(values[old.name], old.stored_type, new.stored_type, old.path)
    if old.nanos in values and not is_hashed:
        found[new.nanos] = values[old.nanos]
    if old.text in values:
        texts = values[old.text]
        found[new.text] = protect_column(texts, String(), String(), inside, hasher)
    if None in found or (new.name in found and found[new.name].type != arrow_type(new.stored_type)):
        raise NotCarried(old.path)
    return {name: each for name, each in found.items() if name}


def _retyped(values: pa.Array, old: Type, new: Type, path: str) -> pa.Array:
    """Cast values to a wider type, or to a narrower one from which they widen to what they were."""
    if join(old, new) == new and not isinstance(new, Json):
        result, lost = widen(values, old, new)
        if not lost:
            return result
    elif join(old, new) == old and not isinstance(old, Json):
        with suppress(pa.ArrowException):
            if widen(result := values.cast(arrow_type(new)), new, old)[0].equals(values):
                return result
    raise NotCarried(path)

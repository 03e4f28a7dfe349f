"""Unwraps change events that were decoded into columns, as Avro's and Connect's are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded
from gate.model.envelope import AFTER, BEFORE, OP, OPS, ROW_OPS, SOURCE
from gate.model.messages import Mask, as_mask
from gate.transform.debezium.gate_columns import NOT_A_CHANGE, UNKNOWN_OP, gate_columns
from gate.transform.debezium.key_fields import MADE_UP, KeyFields
from registry.model import paths


def unwrap_columns(decoded: Decoded, key: KeyFields) -> Decoded:
    ops = decoded.columns[OP].cast(pa.string())
    before, after = (_inside(side, decoded.columns) for side in (BEFORE, AFTER))
    old_misfits, misfits = (_inside(side, decoded.misfits) for side in (BEFORE, AFTER))

    lacks_row = _is_among(ops, *ROW_OPS)
    for path, values in after.items():
        lacks_row &= as_mask(values.is_null())
        lacks_row[list(misfits.get(path, ()))] = False
    rejected = dict.fromkeys(np.flatnonzero(lacks_row).tolist(), NOT_A_CHANGE)
    rejected |= dict.fromkeys(np.flatnonzero(~_is_among(ops, *OPS)).tolist(), UNKNOWN_OP)

    columns, is_delete = dict(after), _is_among(ops, "d")
    for path in before.keys() & after.keys() - {paths.ROOT} if is_delete.any() else ():
        if key.keeps(name := str(paths.steps(path)[0])):
            columns[path] = pc.if_else(
                is_delete, _real(before[path]) if key.doubts(name) else before[path], after[path]
            )
            if deleted := {row: each for row, each in old_misfits.get(path, {}).items() if is_delete[row]}:
                misfits[path] = misfits.get(path, {}) | deleted
    old_keys = _old_keys(before, after, _is_among(ops, "u"), key) if key.named else None
    own = gate_columns(ops, decoded.columns[SOURCE], old_keys)
    return Decoded(columns, rejected | decoded.rejected, misfits=misfits, gate_columns=own)


def _inside(side: str, by_path: Mapping[str, Any]) -> dict[str, Any]:
    """Return what lies in `before` or in `after`, by the row's own paths."""
    return {
        paths.join(paths.steps(path)[1:]): each for path, each in by_path.items() if paths.within(path, side)
    }


def _is_among(texts: pa.Array, *wanted: str) -> Mask:
    return as_mask(pc.is_in(texts, pa.array(wanted)))


def _real(values: pa.Array) -> pa.Array:
    if pa.types.is_string(values.type) or pa.types.is_integer(values.type):
        return pc.if_else(_is_among(values.cast(pa.string()), *MADE_UP), None, values)
    return values


def _old_keys(
    before: Mapping[str, pa.Array], after: Mapping[str, pa.Array], is_update: Mask, key: KeyFields
) -> pa.Array:
    """Return the old key of each update that changes a named key, which Debezium does not know as a key."""
    named = {name: paths.child(paths.ROOT, name) for name in key.named}
    named = {
        name: at for name, at in named.items() if at in before and not pa.types.is_nested(before[at].type)
    }
    differs = np.any([as_mask(pc.not_equal(before[path], after[path])) for path in named.values()], axis=0)

    def values(side: Mapping[str, pa.Array], row: int) -> dict[str, Any]:
        return {name: side[path][row].as_py() for name, path in named.items()}

    rows = np.flatnonzero(is_update & differs).tolist()
    found = {row: key.old_key(values(before, row), values(after, row)) for row in rows}
    return pa.array(map(found.get, range(len(is_update))), pa.string(), size=len(is_update))

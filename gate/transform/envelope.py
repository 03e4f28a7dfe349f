"""Unwraps Debezium's change events, so that the gate judges and lands the row itself.

Of a deleted row only the key lands, since Debezium makes up the rest unless the source logs whole rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded, Decoder
from gate.decode.json.parse import encode
from gate.model import current
from gate.model.envelope import AFTER, BEFORE, OP, OPS, ROW_OPS, SOURCE, is_notice
from gate.model.messages import Mask, as_mask
from gate.transform.source_positions import source_positions
from registry.model import paths

NOT_A_CHANGE = (
    "it is not a Debezium change event, which has `op`, `source`, and the row as an object in `after`"
)
_UNKNOWN_OP = f"its `op` is none of {', '.join(OPS)}"
NOT_CHANGES = (NOT_A_CHANGE, _UNKNOWN_OP)


# What Debezium makes up for a column that may not be null.
_MADE_UP = ("", "0")
_encode_key = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class KeyFields(NamedTuple):
    """The fields of the messages' keys, or None if they have no key, and those that `current.key` names."""

    of_message: frozenset[str] | None
    named: frozenset[str]

    def keeps(self, name: str) -> bool:
        """Tell whether a delete keeps a field. A source logs the whole row of a table that has no key."""
        return name in self.named or (not self.named if self.of_message is None else name in self.of_message)

    def doubts(self, name: str) -> bool:
        """Tell whether a kept field may have a made-up value."""
        return bool(self.of_message) and name not in (self.of_message or ())

    def old_key(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> bytes | None:
        """Return the named key that a row had before an update, if it has another after it."""
        old = {name: before[name] for name in sorted(self.named) if before.get(name) is not None}
        is_real = not any(self.doubts(name) and str(value) in _MADE_UP for name, value in old.items())
        return _encode_key(old) if is_real and any(after.get(name) != old[name] for name in old) else None


@dataclass(frozen=True)
class Envelope:
    """Unwraps what a `decoder` gives. `has_notices` says that its schema is a heartbeat's or the like."""

    decoder: Decoder
    key: KeyFields
    has_notices: bool = False

    def decode(self, payloads: pa.Array, json_paths: frozenset[str]) -> Decoded:
        """Decode as a `Decoder` does. The paths are the row's, and so are those of the result."""
        if self.has_notices:
            texts = self.decoder.to_texts(payloads)
            broken = dict.fromkeys(np.flatnonzero(as_mask(texts.is_null())).tolist(), "it does not decode")
            return Decoded(
                rejected=broken, gate_columns=_gate_columns(pa.nulls(len(texts), pa.string()), texts)
            )
        inside = {_inside(side, path) for side in (BEFORE, AFTER) for path in json_paths}
        decoded = self.decoder.decode(payloads, frozenset({SOURCE, *inside}))
        return self._columns(decoded) if decoded.records is None else self._records(decoded.records, decoded)

    def _columns(self, decoded: Decoded) -> Decoded:
        ops, columns, misfits = decoded.columns[OP].cast(pa.string()), {}, dict[str, dict[int, Any]]()
        has_row, is_delete = as_mask(pc.is_in(ops, pa.array(ROW_OPS))), as_mask(pc.equal(ops, "d"))
        is_empty = has_row.copy()
        for inner, values in decoded.columns.items():
            side, *steps = paths.steps(inner)
            if side != AFTER:
                continue
            path, unfit = paths.join(steps), decoded.misfits.get(inner, {})
            is_empty &= as_mask(values.is_null())
            is_empty[list(unfit)] = False
            old = _inside(BEFORE, path)
            if steps and self.key.keeps(str(steps[0])) and old in decoded.columns and is_delete.any():
                values = pc.if_else(is_delete, self._real(str(steps[0]), decoded.columns[old]), values)
                unfit = unfit | {
                    row: each for row, each in decoded.misfits.get(old, {}).items() if is_delete[row]
                }
            columns[path] = values
            misfits |= {path: unfit} if unfit else {}
        rejected = dict.fromkeys(np.flatnonzero(is_empty).tolist(), NOT_A_CHANGE)
        rejected |= dict.fromkeys(
            np.flatnonzero(~as_mask(pc.is_in(ops, pa.array(OPS)))).tolist(), _UNKNOWN_OP
        )
        own = _gate_columns(ops, decoded.columns[SOURCE])
        if self.key.named:
            own[current.OLD_KEY.name] = self._old_keys(decoded.columns, as_mask(pc.equal(ops, "u")))
        return Decoded(columns, rejected | decoded.rejected, misfits=misfits, gate_columns=own)

    def _real(self, name: str, values: pa.Array) -> pa.Array:
        if self.key.doubts(name) and (pa.types.is_string(values.type) or pa.types.is_integer(values.type)):
            return pc.if_else(pc.is_in(values.cast(pa.string()), pa.array(_MADE_UP)), None, values)
        return values

    def _old_keys(self, columns: Mapping[str, pa.Array], is_update: Mask) -> pa.Array:
        """Return the old key of each update that changes a named key, which Debezium does not know as one."""
        paths_of = (
            (name, [_inside(side, paths.child(paths.ROOT, name)) for side in (BEFORE, AFTER)])
            for name in self.key.named
        )
        pairs = {
            name: (columns[old], columns[new])
            for name, (old, new) in paths_of
            if {old, new} <= columns.keys()
        }
        differs = [
            as_mask(pc.not_equal(*pair)) for pair in pairs.values() if not pa.types.is_nested(pair[0].type)
        ]
        found = {
            row: self.key.old_key(
                *({name: pair[side][row].as_py() for name, pair in pairs.items()} for side in (0, 1))
            )
            for row in np.flatnonzero(is_update & np.any(differs, axis=0)).tolist()
        }
        return pa.array(map(found.get, range(len(is_update))), pa.string(), size=len(is_update))

    def _records(self, events: list[Any], decoded: Decoded) -> Decoded:
        rejected, parts = dict(decoded.rejected), []
        for index, event in enumerate(events):
            found = None if index in rejected else self._unwrapped(event)
            if isinstance(found, str):
                rejected[index] = found
            parts.append(found if isinstance(found, tuple) else (None, None, None))
        ops, sources, rows = zip(*parts, strict=True) if parts else ((), (), ())
        own = _gate_columns(pa.array(ops, pa.string()), pa.array(sources, pa.string()))
        if self.key.named:
            updates = (
                each if op == "u" and type(each.get(BEFORE)) is dict else None
                for op, each in zip(ops, events, strict=True)
            )
            old_keys = [each and self.key.old_key(each[BEFORE], each[AFTER]) for each in updates]
            own[current.OLD_KEY.name] = pa.array(old_keys, pa.string())
        return Decoded(rejected=rejected, records=list(rows), gate_columns=own)

    def _unwrapped(self, event: Any) -> tuple[str | None, bytes, dict[str, Any]] | str:
        """Return an event's operation, source and row, or else why it is no change event."""
        match event:
            case {"op": "r" | "c" | "u" as op, "source": dict(source), "after": dict(row)}:
                return op, encode(source), row
            case {"op": "d" | "t" as op, "source": dict(source)}:
                before = event.get(BEFORE) if op == "d" and type(event.get(BEFORE)) is dict else {}
                kept = (name for name in before if self.key.keeps(name))
                real = (
                    name for name in kept if not (self.key.doubts(name) and str(before[name]) in _MADE_UP)
                )
                return op, encode(source), {name: before[name] for name in real}
            case dict() if is_notice(event):
                return None, encode(event), {}
            case {"op": op, "source": dict()} if op not in OPS:
                return _UNKNOWN_OP
        return NOT_A_CHANGE


def has_whole_row(decoded: Decoded) -> np.ndarray | None:
    """Mark the records that have all of a row's fields, or return None if they had no envelope."""
    ops = decoded.gate_columns.get(current.OP.name)
    return None if ops is None else as_mask(pc.is_in(ops, pa.array(ROW_OPS)))


def _inside(side: str, path: str) -> str:
    return paths.join([side, *paths.steps(path)])


def _gate_columns(ops: pa.Array, sources: pa.Array) -> dict[str, pa.Array]:
    positions = source_positions(sources, ops)
    return {current.OP.name: ops, current.SOURCE.name: sources, current.POSITION.name: positions}

"""Unwraps change events that were parsed as JSON records."""

from typing import Any, NamedTuple

import pyarrow as pa

from gate.decode.base import Decoded
from gate.decode.json.parse import encode
from gate.model.envelope import BEFORE, OPS, is_notice
from gate.transform.debezium.gate_columns import NOT_A_CHANGE, UNKNOWN_OP, gate_columns
from gate.transform.debezium.key_fields import KeyFields


class _Change(NamedTuple):
    op: str | None = None
    source: bytes | None = None
    row: dict[str, Any] | None = None
    old_key: bytes | None = None


def unwrap_records(decoded: Decoded, key: KeyFields) -> Decoded:
    rejected, changes = dict(decoded.rejected), []
    for index, event in enumerate(decoded.records or ()):
        found = rejected.get(index) or _unwrapped(event, key)
        if isinstance(found, str):
            rejected[index], found = found, _Change()
        changes.append(found)
    ops, sources, rows, old_keys = zip(*changes, strict=True) if changes else ((),) * 4
    own = [pa.array(each, pa.string()) for each in (ops, sources, *([old_keys] if key.named else []))]
    return Decoded(rejected=rejected, records=list(rows), gate_columns=gate_columns(*own))


def _unwrapped(event: Any, key: KeyFields) -> _Change | str:
    """Return the change in an event, or else why it is no change event."""
    before = event[BEFORE] if type(event) is dict and type(event.get(BEFORE)) is dict else {}
    match event:
        case {"op": "r" | "c" | "u" as op, "source": dict(source), "after": dict(row)}:
            return _Change(
                op, encode(source), row, key.old_key(before, row) if op == "u" and key.named else None
            )
        case {"op": "d" | "t" as op, "source": dict(source)}:
            return _Change(op, encode(source), key.real(before) if op == "d" else {})
        case dict() if is_notice(event):
            return _Change(None, encode(event), {})
        case {"op": op, "source": dict()} if op not in OPS:
            return UNKNOWN_OP
    return NOT_A_CHANGE

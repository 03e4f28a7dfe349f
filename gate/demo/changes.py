"""The demo's changes to a table of users, written as Debezium writes them in Kafka Connect's JSON."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from gate.model.current import PLACEHOLDER

_ID = {"field": "id", "type": "int32"}
_BALANCE = {"field": "balance", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
_SOURCE = [{"field": "connector", "type": "string"}, {"field": "lsn", "type": "int64"}]
# The operation, the id, the balance as its digits and its scale, and the bio.
_CHANGES = (
    ("r", 1, 1999, 2, "Writes compilers"),
    ("r", 2, 500, 2, "Just looking"),
    ("u", 1, 2550, 2, PLACEHOLDER),
    ("d", 2, 0, 2, ""),
    ("c", 3, 12345, 4, "Counts fractions of a cent"),
)


def user_changes() -> Iterator[tuple[bytes, bytes]]:
    """Yield each message's key and value."""
    for lsn, (op, id_, digits, scale, bio) in enumerate(_CHANGES, start=1):
        parameters = {"scale": str(scale), "connect.decimal.precision": str(10 + scale)}
        columns = [_ID, _BALANCE | {"parameters": parameters}, {"field": "bio", "type": "string"}]
        fields = [
            *(_struct(columns, field=name, optional=True) for name in ("before", "after")),
            _struct(_SOURCE, field="source"),
            {"field": "op", "type": "string"},
        ]
        row = {"id": id_, "balance": base64.b64encode(digits.to_bytes(4)).decode(), "bio": bio}
        before, after = (row, None) if op == "d" else (None, row)
        event = {
            "before": before,
            "after": after,
            "source": {"connector": "postgresql", "lsn": lsn},
            "op": op,
        }
        yield _message([_ID], {"id": id_}), _message(fields, event)


def _struct(fields: list[Any], **attributes: object) -> dict[str, Any]:
    return {"type": "struct", "fields": fields, **attributes}


def _message(fields: list[Any], payload: dict[str, Any]) -> bytes:
    return json.dumps({"schema": _struct(fields), "payload": payload}).encode()

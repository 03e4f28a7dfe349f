"""Reads, from the `source` of Debezium's change events, each change's position in the database's log."""

import struct
from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa


class _Source(msgspec.Struct, gc=False):
    connector: Any = None
    lsn: Any = None
    sequence: Any = None
    file: Any = None
    pos: Any = None
    row: Any = None
    commit_lsn: Any = None
    change_lsn: Any = None
    event_serial_no: Any = None
    scn: Any = None
    commit_scn: Any = None


_decode = msgspec.json.Decoder(_Source).decode
_pack = struct.Struct(">QQ?").pack


def source_positions(sources: pa.Array, ops: pa.Array) -> pa.Array:
    """Return bytes that sort as each row's changes happened, with null where `source` does not tell."""
    positions: list[bytes | None] = []
    for text, op in zip(
        sources.cast(pa.binary()).to_pylist(), ops.cast(pa.binary()).to_pylist(), strict=True
    ):
        try:
            source = _decode(text)
            positions.append(_CONNECTORS[source.connector](source, op != b"r") if op else None)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, struct.error):
            positions.append(None)
    return pa.array(positions, pa.binary())


def _postgres(source: _Source, is_streamed: bool) -> bytes:
    """Order by the change's LSN, or by that of the commit before its transaction's, if that is greater.

    So a transaction that wrote before a snapshot, and committed after it, comes after the snapshot.
    `sequence` is `["COMMIT","CHANGE"]`. An incremental snapshot has its LSN only there.
    """
    lsn, parts = source.lsn, (source.sequence or "").split('"')
    if lsn is None:
        lsn = int(parts[-2])
    last_commit = int(parts[1]) if len(parts) == 5 and parts[3] == str(lsn) else 0
    return _pack(max(lsn, last_commit), lsn, is_streamed)


def _mysql(source: _Source, is_streamed: bool) -> bytes:
    file = int(source.file.rpartition(".")[2])
    return struct.pack(">QQ?Q", file, source.pos, is_streamed, source.row or 0)


def _sql_server(source: _Source, is_streamed: bool) -> bytes:
    """An LSN is hexadecimal. A snapshot has only the last commit's, and includes that commit."""
    commit, change = (
        int(each.replace(":", ""), 16) for each in (source.commit_lsn, source.change_lsn or "0")
    )
    serial = source.event_serial_no or 0
    return commit.to_bytes(10) + bytes([not is_streamed]) + change.to_bytes(10) + struct.pack(">Q", serial)


def _oracle(source: _Source, is_streamed: bool) -> bytes:
    """A snapshot has only an SCN, and includes what was committed at it."""
    scn = int(source.scn)
    return struct.pack(">Q?Q", int(source.commit_scn or scn), not is_streamed, scn)


_CONNECTORS: dict[str, Callable[[_Source, bool], bytes]] = {
    "postgresql": _postgres,
    "mysql": _mysql,
    "mariadb": _mysql,
    "sqlserver": _sql_server,
    "oracle": _oracle,
}

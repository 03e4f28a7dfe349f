"""Looks for a text in all that a project has stored, compressed or not. It shares no code with the gate."""

import io
import sqlite3
import zlib
from contextlib import closing, suppress

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

# Iceberg cuts a text's bounds to 16 characters, so a marker is shorter than that.
MARKER = "zq7@marker.org"


def files_with(marker, folder, *, but=()):
    """The kinds of file that have the marker, such as `raw.parquet`. `but` are endings of names to skip."""
    found = set()
    for path in (each for each in folder.rglob("*") if each.is_file() and not each.name.endswith(but)):
        # SQLite's files are read as bytes first, since opening one may empty its log.
        if any(marker.encode() in each for each in _forms(path.read_bytes())):
            found.add(_kind(path, folder))
    for path in folder.rglob("ledger.db"):
        found |= {
            f"ledger.{table}" for table, forms in _ledger(path) if any(marker.encode() in f for f in forms)
        }
    return found


def tables_with(marker, project, *tables):
    return {table for table in tables if marker in repr(project.query(f"SELECT * FROM {table}"))}


def _kind(path, folder):
    parts = path.relative_to(folder).parts
    return f"{parts[1] if parts[0] == '.driftgate' else parts[0]}{path.suffix}".replace(".db.db", ".db")


def _ledger(path):
    with closing(sqlite3.connect(path)) as ledger:
        for (table,) in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in ledger.execute(f"SELECT * FROM {table}").fetchall():
                cells = (each if isinstance(each, bytes) else str(each).encode() for each in row)
                yield table, [form for cell in cells for form in _forms(cell)]


def _forms(data):
    """The bytes, and what they unpack to. A zstd frame counts wherever it starts, as in a free page."""
    yield data
    if data.startswith(b"PAR1"):
        yield repr(pq.read_table(pa.BufferReader(data)).to_pydict()).encode()
    elif data.startswith(b"Obj\x01"):
        yield repr(list(fastavro.reader(io.BytesIO(data)))).encode()
    elif data.startswith(b"\xff\xff\xff\xff"):
        yield repr(pa.ipc.open_stream(data).read_all().to_pydict()).encode()
    else:
        with suppress(zlib.error):
            yield from _forms(zlib.decompress(data))
        for frame in data.split(_ZSTD)[1:]:
            yield from _unzipped(_ZSTD + frame)


_ZSTD = b"\x28\xb5\x2f\xfd"


def _unzipped(frame):
    """All that a frame gives before it ends, or breaks off."""
    stream, content = pa.CompressedInputStream(pa.BufferReader(_first_frame(frame)), "zstd"), b""
    with suppress(OSError, pa.ArrowException):
        content = stream.read()
    yield content


def _first_frame(data):
    """Cuts a zstd frame off after its last block."""
    descriptor = data[4] if len(data) > 4 else 0
    is_single = descriptor >> 5 & 1
    at = 5 + (not is_single) + [0, 1, 2, 4][descriptor & 3] + [is_single, 2, 4, 8][descriptor >> 6]
    while at < len(data):
        header = int.from_bytes(data[at : at + 3], "little")
        at += 3 + (1 if header >> 1 & 3 == 1 else header >> 3)
        if header & 1:
            break
    return data[: at + 4 * (descriptor >> 2 & 1)]

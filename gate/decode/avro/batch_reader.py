"""Splits many Avro datums into columns at once. This is the only user of polars-avro's private reader.

The datums become one container block, each followed by a random guard. The result counts only if every
guard is found in its place, so a short or long datum cannot shift its neighbours' values.

The reader is lenient, so it is given a schema with the same encoding and no room for leniency: ints and
enums are longs, text is bytes, a boolean is a byte. What the values mean is checked afterwards.
"""

import importlib.machinery
import importlib.util
import io
import itertools
import json
import logging
import secrets
from collections.abc import Iterator
from functools import cache
from typing import Any

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.plan import COLLECTIONS, SIZED, VARINTS, PlanNode, RawColumns

_GUARD_SIZE = 8
_SYNC = bytes(16)
_MAX_BRANCHES = 127  # Arrow's limit
_MAX_NESTING = 30  # the reader's JSON parser stops at 128 levels, and a record takes three

log = logging.getLogger("driftgate")


class _UnsupportedError(Exception):
    pass


@cache
def native_source() -> Any | None:
    """Load polars-avro's `AvroSource` without its package, which would import all of polars."""
    try:
        package = importlib.util.find_spec("polars_avro")
        folders = package.submodule_search_locations if package else None
        spec = importlib.machinery.PathFinder.find_spec("polars_avro._avro_rs", folders or [])
        if spec is None or spec.loader is None:
            raise ImportError("polars_avro._avro_rs is not installed")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        source = module.AvroSource
        header = _header(_record("probe", ["long", "long"]))
        if _first_batch(source, header, b"\x02\x04", 1).to_pylist() != [{"f0": 1, "f1": 2}]:
            raise ImportError("it misread a known record")
    except Exception as error:
        log.warning("Avro will be decoded slowly: polars-avro 0.13 is not usable (%s). Reinstall it.", error)
        return None
    return source


class BatchReader:
    def __init__(self, root: PlanNode, header: bytes) -> None:
        self._root = root
        self._header = header

    @classmethod
    def of(cls, root: PlanNode) -> "BatchReader | None":
        """Return a reader for the schema, or None if its datums must be read one at a time."""
        if native_source() is None:
            return None
        try:
            value = _plain(root, (f"t{number}" for number in itertools.count()), 0)
        except _UnsupportedError:
            return None
        guard = {"type": "fixed", "name": "guard", "size": _GUARD_SIZE}
        return cls(root, _header(_record("guarded", [value, guard])))

    def read(self, payloads: pa.Array) -> RawColumns | None:
        """Read all payloads into columns. Return None unless each is exactly one datum."""
        guard = secrets.token_bytes(_GUARD_SIZE)
        joined = pc.binary_join_element_wise(payloads, pa.scalar(b""), pa.scalar(guard))
        _, offsets, data = joined.buffers()
        body = memoryview(data)[: np.frombuffer(offsets, np.int32)[len(joined)]]
        try:
            batch = _first_batch(native_source(), self._header, body, len(payloads))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # a Rust panic is not an Exception
            return None
        if batch.column(1).buffers()[1][: batch.num_rows * _GUARD_SIZE] != guard * len(payloads):
            return None
        return _to_columns(self._root, batch.column(0), len(payloads))


def _first_batch(source: Any, header: bytes, body: bytes | memoryview, count: int) -> pa.RecordBatch:
    # With an exact count, bytes left over would make the reader spin for ever. So promise one more
    # record than there is, and never ask for it.
    container = b"".join([header, _encode("long", count + 1), _encode("long", len(body)), body, _SYNC])
    batches = source([lambda: io.BytesIO(container)], False, False).batch_iter(count, None)
    return pa.record_batch(next(batches))


def _header(schema: Any) -> bytes:
    metadata = _encode({"type": "map", "values": "string"}, {"avro.schema": json.dumps(schema)})
    return b"Obj\x01" + metadata + _SYNC


def _encode(schema: Any, value: Any) -> bytes:
    encoded = io.BytesIO()
    fastavro.schemaless_writer(encoded, schema, value)
    return encoded.getvalue()


def _record(name: str, types: list[Any]) -> dict[str, Any]:
    fields = [{"name": f"f{at}", "type": type_} for at, type_ in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


def _plain(node: PlanNode, names: Iterator[str], depth: int) -> Any:
    """Return the simplified schema that the native reader is given for a node."""
    if node.encoding == "recursion" or depth > _MAX_NESTING:
        raise _UnsupportedError
    if node.zero_width:
        return "null"
    if node.encoding == "record":
        return _record(next(names), [_plain(inner, names, depth + 1) for inner in _encoded_fields(node)])
    if node.encoding == "union":
        return _plain_union([_plain(inner, names, depth + 2) for inner in node.inner], names)
    if node.encoding in COLLECTIONS:
        if node.inner[0].zero_width:
            raise _UnsupportedError  # the reader would follow any count
        return {"type": "array", "items": _plain(node.inner[0], names, depth + 1)}
    if node.encoding in VARINTS:
        return "long"
    if node.encoding in SIZED:
        return "bytes"
    if node.encoding in ("float", "double"):
        return node.encoding
    return {"type": "fixed", "name": next(names), "size": node.size}


def _plain_union(branches: list[Any], names: Iterator[str]) -> list[Any]:
    if not 0 < len(branches) <= _MAX_BRANCHES or branches.count("null") > 1:
        raise _UnsupportedError
    if len(branches) != 2 or "null" not in branches:
        # Branches may now be of one type, which a union forbids. Records tell them apart at no cost in bytes.
        return [branch if branch == "null" else _record(next(names), [branch]) for branch in branches]
    # The reader checks no index of a plain optional. A spare branch makes it a union like any other.
    return [*branches, "boolean"]


def _encoded_fields(record: PlanNode) -> list[PlanNode]:
    return [inner for inner in record.inner if not inner.zero_width]


def _to_columns(node: PlanNode, array: pa.Array, length: int) -> RawColumns | None:
    """Convert the native reader's array. Return None if a datum chose a branch that the schema lacks."""
    index = np.zeros(0, np.int64)
    if node.encoding == "record":
        columns = {inner: array.field(at) for at, inner in enumerate(_encoded_fields(node))}
        inner = [_to_columns(field, columns.get(field), length) for field in node.inner]
    elif node.encoding == "union":
        index = np.frombuffer(array.buffers()[1] or b"", np.int8, length).astype(np.int64)
        if length and index.max() >= len(node.inner):
            return None
        wrapped = array.type.num_fields == len(node.inner)
        inner = []
        for at, branch in enumerate(node.inner):
            chosen = array.field(at)
            values = chosen.field(0) if wrapped and not branch.zero_width else chosen
            inner.append(_to_columns(branch, values, len(chosen)))
    elif node.encoding in COLLECTIONS:
        index = array.offsets.to_numpy().astype(np.int64) if length else np.zeros(1, np.int64)
        inner = [_to_columns(node.inner[0], array.values, len(array.values))]
    elif node.encoding == "null":
        return RawColumns(length)
    else:
        return RawColumns(length, pa.repeat(b"", length) if node.zero_width else array)
    found = tuple(encoded for encoded in inner if encoded is not None)
    return RawColumns(length, inner=found, index=index) if len(found) == len(inner) else None

"""Decodes the Avro datums of one writer schema into columns. A datum lands exactly or is rejected alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.batch_reader import BatchReader
from gate.decode.avro.datum_reader import MalformedError, SingleReader, to_columns
from gate.decode.avro.find_malformed import suspects
from gate.decode.avro.plan import Integers, PlanNode, RawColumns, plan
from gate.decode.avro.size_limit import TOO_LARGE, oversized
from gate.decode.avro.to_json import of_items, of_rows, render
from gate.decode.avro.values import Reject, typed
from gate.decode.base import Decoded
from gate.model.columns import leaves
from registry.formats.avro.reader import read_avro
from registry.formats.source import SchemaSource
from registry.model.types import Integer, Json, List, Null, String, Type


class AvroDecoder:
    """The `Decoder` for Avro. A payload is one datum."""

    chunk_size: int | None = None

    def __init__(self, source: SchemaSource) -> None:
        self._schema = read_avro(source)
        self._root = plan(source)
        self._single = SingleReader(self._root)
        self._batch = BatchReader.of(self._root)

    def decode(self, payloads: pa.Array, json_paths: frozenset[str] = frozenset()) -> Decoded:
        return self._decode(payloads, {leaf.path: leaf.type for leaf in leaves(self._schema, json_paths)})

    def decode_texts(self, payloads: pa.Array) -> pa.Array:
        """Return each payload as `to_text` would, with null for one that does not decode."""
        as_text = String() if isinstance(self._root.type, String) else Json()
        decoded = self._decode(payloads, {self._root.path: as_text})
        rejected = np.zeros(len(payloads), bool)
        rejected[list(decoded.rejected)] = True
        return pc.if_else(rejected, None, decoded.columns[self._root.path].fill_null("null"))

    def to_text(self, payload: bytes) -> str | None:
        """Return a datum as text. A string or a long is read directly, without building Arrow arrays."""
        try:
            match self._root.encoding, self._root.type:
                case "string", String():
                    return str(self._single.read(payload), "utf-8")
                case "long", Integer():
                    return str(self._single.read(payload))
        except (MalformedError, UnicodeDecodeError):
            return None
        text: str | None = self.decode_texts(pa.array([payload], pa.binary()))[0].as_py()
        return text

    def _decode(self, payloads: pa.Array, types: dict[str, Type]) -> Decoded:
        rejected: dict[int, str] = {}
        raw = self._split(payloads, rejected)
        kept = np.ones(len(payloads), bool)
        kept[list(rejected)] = False
        rows = np.flatnonzero(kept)

        def reject(positions: Integers, reason: str) -> None:
            for row in rows[positions].tolist():
                rejected.setdefault(row, reason)

        columns = _columns(self._root, raw, types, reject)
        if rejected:
            positions = np.cumsum(kept) - 1
            kept[list(rejected)] = False
            columns = _with_gaps(columns, positions, kept)
        return Decoded(columns, dict(sorted(rejected.items())))

    def _split(self, payloads: pa.Array, rejected: dict[int, str]) -> RawColumns:
        """Read the well-formed payloads into raw columns, and add the others to `rejected`."""
        if self._batch and len(payloads):
            raw = self._batch.read(payloads)
            if raw is None:
                doubtful = suspects(self._root, payloads)
                self._parse(doubtful.tolist(), payloads.take(doubtful), rejected)
                raw = self._without(self._batch, payloads, rejected)
            if raw and len(large := oversized(self._root, raw)):
                rejected |= dict.fromkeys(_kept(len(payloads), rejected)[large].tolist(), TOO_LARGE)
                raw = self._without(self._batch, payloads, rejected)
            if raw:
                return raw
        return to_columns(self._root, self._parse(range(len(payloads)), payloads, rejected))

    def _without(self, batch: BatchReader, payloads: pa.Array, rejected: dict[int, str]) -> RawColumns | None:
        sound = payloads.take(_kept(len(payloads), rejected))
        return batch.read(sound) if len(sound) else to_columns(self._root, [])

    def _parse(self, rows: Iterable[int], payloads: pa.Array, rejected: dict[int, str]) -> list[Any]:
        values = []
        for row, payload in zip(rows, payloads.to_pylist(), strict=True):
            try:
                values.append(self._single.read(payload))
            except MalformedError as error:
                rejected[row] = str(error)
        return values


def _kept(count: int, rejected: dict[int, str]) -> Integers:
    return np.delete(np.arange(count), list(rejected))


def _columns(node: PlanNode, raw: RawColumns, types: dict[str, Type], reject: Reject) -> dict[str, pa.Array]:
    """Return the typed columns at and below a node."""
    type_ = types.get(node.path)
    if isinstance(type_, Json):
        text = render(node, raw, reject)
        return {node.path: pc.if_else(pc.equal(text, "null"), None, text)}
    if isinstance(node.type, Null):
        return {}
    if node.encoding == "union":
        number = next(at for at, branch in enumerate(node.inner) if branch.encoding != "null")
        present = raw.index == number
        inner = _columns(
            node.inner[number], raw.inner[number], types, of_rows(np.flatnonzero(present), reject)
        )
        return inner if present.all() else _with_gaps(inner, np.cumsum(present) - 1, present)
    if node.encoding == "record":
        fields = (_columns(*pair, types, reject) for pair in zip(node.inner, raw.inner, strict=True))
        return {path: column for columns in fields for path, column in columns.items()}
    if isinstance(type_, List):
        item = node.inner[0]
        items = _columns(item, raw.inner[0], {}, of_items(raw, reject))[item.path]
        return {node.path: pa.ListArray.from_arrays(raw.index, items)}
    return {node.path: typed(node, raw.values, reject)}


def _with_gaps(columns: dict[str, pa.Array], positions: Integers, present: np.ndarray) -> dict[str, pa.Array]:
    indices = pa.array(positions, mask=~present)
    return {path: column.take(indices) for path, column in columns.items()}

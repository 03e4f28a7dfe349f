"""Decodes the Avro datums of one writer schema into columns. A malformed datum is rejected alone."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.batch_reader import BatchReader
from gate.decode.avro.columns import typed_columns, with_gaps
from gate.decode.avro.datum_reader import MalformedError, SingleReader, to_columns
from gate.decode.avro.find_malformed import suspects
from gate.decode.avro.plan import RawColumns, plan
from gate.decode.avro.size_limit import oversized
from gate.decode.base import Decoded
from gate.decode.buffers import TOO_LARGE, Integers
from gate.model.columns import leaves
from registry.formats.avro.reader import read_avro
from registry.formats.connect import as_encoded
from registry.formats.source import SchemaSource
from registry.model.schema import Schema
from registry.model.types import Json, String, Type


class AvroDecoder:
    """The `Decoder` for Avro. A payload is one datum."""

    chunk_size: int | None = None

    def __init__(self, source: SchemaSource, schema: Schema | None = None) -> None:
        self._source = source
        self._schema = schema or read_avro(source)
        self._root = plan(source, self._schema)
        self._single = SingleReader(self._root)
        self._batch = BatchReader.of(self._root)

    def decode(self, payloads: pa.Array, json_paths: frozenset[str] = frozenset()) -> Decoded:
        return self._decode(payloads, {leaf.path: leaf.type for leaf in leaves(self._schema, json_paths)})

    def read_as(self, schema: Schema) -> "AvroDecoder":
        return self if schema == self._schema else type(self)(self._source, schema)

    def to_texts(self, payloads: pa.Array) -> pa.Array:
        """Return each datum as text, with null for one that does not decode."""
        if self._for_texts is not self:
            return self._for_texts.to_texts(payloads)
        as_text = String() if isinstance(self._root.type, String) else Json()
        decoded = self._decode(payloads, {self._root.path: as_text})
        rejected = np.zeros(len(payloads), bool)
        rejected[list(decoded.rejected)] = True
        return pc.if_else(rejected, None, decoded.columns[self._root.path].fill_null("null"))

    @cached_property
    def _for_texts(self) -> "AvroDecoder":
        """The decoder that leaves Connect's decimals encoded, so that a key has one text in every release."""
        return self.read_as(as_encoded(self._schema))

    def _decode(self, payloads: pa.Array, types: dict[str, Type]) -> Decoded:
        rejected: dict[int, str] = {}
        raw = self._split(payloads, rejected)
        kept = np.ones(len(payloads), bool)
        kept[list(rejected)] = False
        rows = np.flatnonzero(kept)

        def reject(positions: Integers, reason: str) -> None:
            for row in rows[positions].tolist():
                rejected.setdefault(row, reason)

        columns = typed_columns(self._root, raw, types, reject)
        if rejected:
            positions = np.cumsum(kept) - 1
            kept[list(rejected)] = False
            columns = with_gaps(columns, positions, kept)
        values = {path: column.values for path, column in columns.items()}
        misfits = {path: found for path, column in columns.items() if (found := column.parsed_misfits())}
        return Decoded(values, dict(sorted(rejected.items())), misfits=misfits)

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

"""The decoder against fastavro, and its readers against each other, on generated schemas."""

import base64
import io
import json
import math
from datetime import date, datetime, time
from decimal import Decimal
from unittest import mock
from uuid import UUID

import fastavro
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gate.decode.avro.batch_reader import BatchReader
from gate.decode.avro.datum_reader import MalformedError, SingleReader
from gate.decode.avro.decoder import AvroDecoder
from gate.decode.avro.find_malformed import suspects
from gate.decode.avro.plan import plan
from gate.model.arrow import arrow_type
from gate.model.columns import leaves
from registry.formats.avro.reader import read_avro
from registry.model import paths, types
from tests.support.avro_strategies import batches, mutations, source_of

pytestmark = pytest.mark.slow


def comparable(value):
    """Exact: NaN equals itself, but 0.0 is not -0.0, and the order of keys counts."""
    match value:
        case float():
            return repr(value)
        case UUID():
            return str(value)
        case list():
            return [comparable(item) for item in value]
        case dict():
            return [(key, comparable(item)) for key, item in value.items()]
        case _:
            return value


def from_json(type_, value):
    """Reads back the encoding that docs/formats.md states."""
    match type_:
        case _ if value is None:
            return None
        case types.Record(fields):
            assert list(value) == [field.name for field in fields]
            return {field.name: from_json(field.type, value[field.name]) for field in fields}
        case types.List(item):
            return [from_json(item.type, each) for each in value]
        case types.Map(inner):
            return {key: from_json(inner.type, each) for key, each in value.items()}
        case types.Union(branches):
            [(name, inner)] = value.items()
            return from_json({branch.name: branch.type for branch in branches}[name], inner)
        case types.Float(bits):
            assert isinstance(value, Decimal if math.isfinite(float(value)) else str)
            return float(np.float32(value)) if bits == 32 else float(value)
        case types.Binary():
            return base64.b64decode(value, validate=True)
        case types.Date() | types.Time() | types.Timestamp():
            return {types.Date: date, types.Time: time, types.Timestamp: datetime}[type(type_)].fromisoformat(
                value
            )
        case _:
            return value


def at_path(record, path):
    for step in paths.steps(path):
        record = record and record[step]
    return record


def rows(decoded, count):
    columns = [comparable(column.to_pylist()) for column in decoded.columns.values()]
    return [(row in decoded.rejected, [column[row] for column in columns]) for row in range(count)]


def slow_decoder(schema):
    with mock.patch.object(BatchReader, "of", return_value=None):
        return AvroDecoder(source_of(schema))


@settings(max_examples=300)
@given(batches(), st.sampled_from([(), ("",), ("f0",)]))
def test_the_decoder_agrees_with_fastavro(batch, json_paths):
    schema, datums = batch
    decoded = AvroDecoder(source_of(schema)).decode(pa.array(datums, pa.binary()), frozenset(json_paths))
    records = [fastavro.schemaless_reader(io.BytesIO(datum), schema) for datum in datums]
    expected = leaves(read_avro(source_of(schema)), json_paths)
    assert decoded.rejected == {}
    assert list(decoded.columns) == [leaf.path for leaf in expected]
    for leaf in expected:
        column = decoded.columns[leaf.path]
        column.validate(full=True)
        assert column.type == arrow_type(leaf.type)
        found = column.to_pylist()
        if leaf.type == types.Json():
            found = [
                text and from_json(leaf.field.type, json.loads(text, parse_float=Decimal)) for text in found
            ]
        assert comparable(found) == comparable([at_path(record, leaf.path) for record in records])


@settings(max_examples=300)
@given(batches(), st.data())
def test_mutated_messages_never_shift_a_neighbour(batch, data):
    schema, datums = batch
    mixed = [each for datum in datums for each in (data.draw(mutations(datum)), datum)]
    decoder, slow = AvroDecoder(source_of(schema)), slow_decoder(schema)
    together = rows(decoder.decode(pa.array(mixed, pa.binary())), len(mixed))
    assert together[1::2] == rows(decoder.decode(pa.array(datums, pa.binary())), len(datums))
    assert together == [rows(slow.decode(pa.array([each], pa.binary())), 1)[0] for each in mixed]
    assert all(value is None for rejected, row in together if rejected for value in row)


@settings(max_examples=150)
@given(batches(), st.data())
def test_the_screen_picks_out_just_what_the_batch_reader_refuses(batch, data):
    """If it did not, results would still be right, but batches would silently take the slow way."""
    schema, datums = batch
    root = plan(source_of(schema))
    assume(reader := BatchReader.of(root))
    mutated = data.draw(mutations(datums[0]))
    try:
        SingleReader(root).read(mutated)
    except MalformedError:
        bad = [0]
    else:
        bad = []
    assert reader.read(pa.array(datums, pa.binary())) is not None
    assert (reader.read(pa.array([mutated, *datums], pa.binary())) is None) == bool(bad)
    found = suspects(root, pa.array([mutated, *datums * 16], pa.binary())).tolist()
    assert found == bad or (not bad and found == [0])


@settings(max_examples=100)
@given(batches(), st.integers(0, 80))
def test_both_readers_find_the_same_messages_too_large(batch, limit):
    schema, datums = batch
    payloads = pa.array(datums, pa.binary())
    with (
        mock.patch("gate.decode.avro.size_limit.MAX_GROWTH", limit),
        mock.patch("gate.decode.avro.datum_reader.MAX_GROWTH", limit),
    ):
        found, expected = (
            AvroDecoder(source_of(schema)).decode(payloads),
            slow_decoder(schema).decode(payloads),
        )
    assert rows(found, len(datums)) == rows(expected, len(datums))

"""What is fuzzed. Each target makes one input from `random`, and raises if the product mishandles it."""

import gzip
import io
import json
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import mock

import fastavro
import msgspec
import pyarrow as pa

import registry
from gate.config.load import load_config
from gate.config.streams import streams_for
from gate.decode.avro.batch_reader import BatchReader
from gate.decode.avro.decoder import AvroDecoder
from gate.decode.framing import CONFLUENT, VALUE_HEADER, Unframed
from gate.lint.project import lint_project
from gate.model.messages import message_table
from gate.sources.files import open_file
from registry.documents import read_document
from registry.errors import InputError, SchemaError
from registry.formats.connect import DECIMAL
from tests.fuzz.batches import Batches
from tests.fuzz.mutations import NUMBERS, damaged_bytes, damaged_document
from tests.fuzz.native_json import native_json
from tests.support.avro_strategies import array, encode, logical, mapping, record, source_of

EXAMPLE = Path(__file__).parents[2] / "schemas"
CONTRACTS = sorted((EXAMPLE / "contracts").iterdir())
TANGLED = [
    record("Row", a=["null", "Row", array("Row")], b=mapping({"type": "fixed", "name": "F", "size": 2})),
    {
        "properties": {
            "a": {"oneOf": [{"$ref": "#/$defs/t"}, {"type": "null"}, {"items": {"$ref": "#"}}]},
            "b": {"allOf": [{"type": "number", "multipleOf": 2}, {"enum": [1, 2]}], "not": {"$ref": "#"}},
        },
        "$defs": {"t": {"type": "string", "maxLength": 3, "unit": "m/s"}},
    },
]
SCALARS = [
    *("null", "boolean", "int", "long", "float", "double", "bytes", "string"),
    *(logical("int", "date"), logical("int", "time-millis"), logical("string", "uuid")),
    *(logical("long", name) for name in ("time-micros", "timestamp-millis", "timestamp-nanos")),
    *(logical("bytes", "decimal", precision=digits, scale=2) for digits in (4, 38, 60, 2**31 - 1)),
    {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"},
    {"type": "long", "connect.name": "io.debezium.time.NanoTime"},
    {"type": "bytes", "connect.name": DECIMAL, "connect.parameters": {"scale": "127"}},
]


def _damaged_file(random, document, text):
    if random.random() < 0.7:
        return json.dumps(damaged_document(random, document)).encode()
    return damaged_bytes(random, text)


def schemas(random, folder):
    """A schema is refused, or it can be stored, compared and linted."""
    original, file = folder / "original", folder / "schema"
    texts = [*(each.read_bytes() for each in CONTRACTS), *(json.dumps(each).encode() for each in TANGLED)]
    original.write_bytes(text := random.choice(texts))
    file.write_bytes(_damaged_file(random, read_document(original), text))
    try:
        schema = registry.load_schema(file)
    except InputError:
        return
    stored = msgspec.json.decode(msgspec.json.encode(schema), type=registry.Schema)
    assert stored.fingerprint == schema.fingerprint
    assert not registry.diff(schema, stored).changes
    json.dumps(registry.diff(registry.load_schema(original), schema, "landing").to_json(), allow_nan=False)
    (folder / "config").write_text("streams: {a: {contract: schema, consumers: {b: {reads: [a.b]}}}}")
    lint_project(folder / "config")


def configs(random, folder):
    """A config is refused, or its streams resolve."""
    file, example = folder / "config", EXAMPLE / "driftgate.yml"
    document = read_document(example) | {"defaults": {"start": {"group": "g"}}, "raw": "raw", "names": {}}
    file.write_bytes(_damaged_file(random, document, example.read_bytes()))
    lint_project(file)
    with suppress(InputError):
        streams_for(load_config(file), ["topic"])


def framing(random, folder):
    """Every message is in the one group that its own bytes name."""

    def frame(data):
        if len(data) >= 5 and data[0] == 0:
            return int.from_bytes(data[1:5], signed=True), data[5:]
        return (uuid.UUID(bytes=data[1:17]), data[17:]) if len(data) >= 17 and data[0] == 1 else None

    def expected(value, headers):
        if value is None:
            return Unframed.TOMBSTONE, None
        if (header := dict(headers or ()).get(VALUE_HEADER)) is not None:
            return (frame(header) or [Unframed.BAD_HEADER])[0], value
        return frame(value) or (Unframed.PLAIN, value)

    def some_bytes():
        data = random.choice([b"\0\0\0\0\7abc", b"\1" + bytes(range(20)), b'{"a":1}', b""])
        return random.choice([None, data, data, damaged_bytes(random, data)])

    def some_headers():
        return [(random.choice([VALUE_HEADER, "other"]), some_bytes()) for _ in range(random.randint(0, 2))]

    sent = [(some_bytes(), random.choice([None, some_headers()])) for _ in range(random.randint(1, 12))]
    skip = random.randrange(len(sent))
    values, headers = zip(*sent, strict=True)
    messages = message_table(len(sent), value=values, headers=headers).slice(skip)
    found = [
        (row, (group.schema, payload))
        for group in CONFLUENT.split(messages)
        for row, payload in zip(group.rows.tolist(), group.payloads.to_pylist(), strict=True)
    ]
    assert sorted(found, key=lambda each: each[0]) == list(enumerate(expected(*each) for each in sent[skip:]))


def _avro_type(random, depth):
    name = f"T{random.getrandbits(40)}"
    match random.randrange(9 if depth else 4):
        case 0:
            size = random.choice([0, 1, 16, 17, 2**20, 2**31 - 1])
            fixed = random.choice([{}, {"logicalType": "uuid"}, {"logicalType": "decimal", "precision": 2}])
            return random.choice(
                [
                    {"type": "enum", "name": name, "symbols": ["A", "B"][: random.randint(0, 2)]},
                    {"type": "fixed", "name": name, "size": size, **fixed},
                ]
            )
        case 4:
            return record(
                name, **{f"f{n}": _avro_type(random, depth - 1) for n in range(random.randint(0, 3))}
            )
        case 5:
            return random.choice([array, mapping])(_avro_type(random, depth - 1))
        case 6 | 7:
            branches = [_avro_type(random, depth - 1) for _ in range(random.randint(0, 2))]
            return [each for each in branches if not isinstance(each, list)] + ["null"] * random.randint(0, 1)
        case 8:
            return random.choice([["null", "Row"], array("Row"), array(_avro_type(random, depth - 1))])
    return random.choice(SCALARS)


def _datum(random, schema):
    """Bytes of about the right form, with any values."""
    if isinstance(schema, list):
        at = random.randrange(len(schema) or 1)
        return encode("long", at) + (_datum(random, schema[at]) if schema else b"")
    match schema if isinstance(schema, str) else schema["type"]:
        case "record":
            return b"".join(_datum(random, field["type"]) for field in schema["fields"])
        case "array" | "map" as kind:
            inner, key = (schema["items"], b"") if kind == "array" else (schema["values"], b"\2k")
            items = [key + _datum(random, inner) for _ in range(random.randint(0, 3))]
            sized = encode("long", -len(items)) + encode("long", sum(map(len, items)))
            return b"".join([random.choice([encode("long", len(items)), sized]) * bool(items), *items, b"\0"])
        case "int" | "long" | "enum":
            return encode("long", random.choice([0, 1, random.choice(NUMBERS)]))
        case "string" | "bytes":
            return encode("bytes", random.choice([b"", b"a", b"2024-01-01T00:00:00Z", random.randbytes(17)]))
        case "boolean":
            return bytes([random.randint(0, 1)])
        case "fixed":
            return random.randbytes(min(schema["size"], 17))
        case kind:
            return random.randbytes({"float": 4, "double": 8}.get(kind, 0))


def avro(random, folder):
    """The batch path and the one-by-one path give the same rows and refuse the same messages."""
    schema = record("Row", **{f"f{n}": _avro_type(random, 3) for n in range(random.randint(1, 3))})
    if random.random() < 0.1:
        schema = random.choice(schema["fields"])["type"]
    json_paths = frozenset(random.choice([(), (), ("f0",), ("",)]))
    try:
        decoder = AvroDecoder(source_of(schema))
    except SchemaError:
        return
    with mock.patch.object(BatchReader, "of", return_value=None):
        slow = AvroDecoder(source_of(schema))
    share = random.choice([0, 0.05, 0.5])
    datums = [_datum(random, schema) for _ in range(random.choice([2, 4, 40]))]
    datums = [damaged_bytes(random, each) if random.random() < share else each for each in datums]
    payloads = pa.array(datums, pa.binary()).slice(random.randint(0, 1))
    found, expected = decoder.decode(payloads, json_paths), slow.decode(payloads, json_paths)
    assert (found.rejected.keys(), found.misfits) == (expected.rejected.keys(), expected.misfits)
    for path, column in found.columns.items():
        column.validate(full=True)
        assert len(column) == len(payloads)
        assert column.equals(expected.columns[path]) or _text(column) == _text(expected.columns[path])
    assert decoder.to_texts(payloads).equals(slow.to_texts(payloads))


def _text(column):
    return repr(column.to_pylist())  # NaN does not equal itself


def files(random, folder):
    """A data file gives records, or is refused."""
    rows = [{"a": "é" * n, "b": [n, 2]} for n in range(4)]
    container = io.BytesIO()
    schema, codec = record(a="string", b=array("long")), random.choice(["null", "deflate", "bzip2", "xz"])
    fastavro.writer(container, schema, rows, codec=codec, sync_interval=10, sync_marker=bytes(16))
    text = random.choice([json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows))])
    data = random.choice([container.getvalue(), text.encode(), text.encode("utf-16")])
    data = random.choice([data, data, data, gzip.compress(data, mtime=0)])
    (folder / "data").write_bytes(damaged_bytes(random, data))
    with suppress(InputError):
        assert all(isinstance(each, bytes) for each in open_file(folder / "data").records())
    with suppress(InputError):
        registry.load_schema(folder / "data")


def batches(random, folder):
    """A damaged value or key fails no batch. `tests.fuzz.guided` searches the same ground by coverage."""
    target = _batches(folder)
    name = random.choice(list(target.seeds))
    getattr(target, name)(damaged_bytes(random, random.choice(target.seeds[name])))


_batches = cache(Batches)

TARGETS = {
    target.__name__: target for target in (schemas, configs, framing, avro, files, batches, native_json)
}

"""Routes generated JSON with the native reader and without it, and compares the outcomes.

A case has a random schema, which is a contract, a writer schema or neither, and records that mostly fit it.
"""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from unittest import mock

from msgspec.structs import replace

from gate.decide.apply_config import applied
from gate.decide.decision import DecisionContext
from gate.decide.state import VersionedSchema
from gate.decode.json.decoder import JsonDecoder
from gate.model.messages import message_table
from gate.pipeline import chunks, native_records
from registry.errors import InputError
from registry.files import parse_schema
from registry.model.schema import rewrite
from registry.model.types import Decimal
from tests.support.project import Project

NOW = datetime(2026, 1, 1, tzinfo=UTC)
KEYS = ["a", "b", "c", "A", "é", "a.b", "x y", "", "_key", "a__b", "k:", "id", "type"]
TEXTS = ['"a"', '"b"', '""', '"é:\\n"', '"\\ud840\\udc00"', '"\\u0000"', '"1e-400"', '"\\"a\\":1"']
# A schema, and values that are valid under it.
LEAVES = [
    ({"type": "integer"}, ["0", "-0", "7", "-9223372036854775808", "9007199254740993"]),
    ({"type": "integer", "minimum": 0.5, "exclusiveMaximum": 8}, ["1", "7"]),
    ({"type": "integer", "connect.type": "int32"}, ["1", "2147483647"]),
    ({"type": "integer", "enum": [1, 7]}, ["1", "7"]),
    ({"type": "number"}, ["1.5", "-0.0", "-0", "2", "1E2", "0.30000000000000004", "0.10000000000000001"]),
    ({"type": "number", "exclusiveMinimum": 0, "maximum": 1.5}, ["1.5", "1", "1e-7", "0.1"]),
    ({"type": "number", "connect.type": "float32"}, ["1.5", "0.1", "16777216"]),
    ({"type": "number", "multipleOf": 0.01}, ["19.99", "7", "-0.10", "1e2", "-0.0"]),
    ({"type": "string"}, TEXTS),
    ({"type": "string", "enum": ["a", "b"]}, TEXTS[:2]),
    ({"type": "string", "minLength": 1, "maxLength": 1}, ['"a"', '"\\ud83d\\ude00"']),
    ({"type": "string", "pattern": "^[ab]$"}, TEXTS[:2]),
    ({"type": "string", "format": "date"}, ['"2024-02-29"', '"0001-01-01"']),
    ({"type": "string", "format": "date-time"}, ['"2024-05-01T12:00:00Z"', '"2024-05-01 12:00:00.5+02:00"']),
    ({"type": "boolean"}, ["true", "false"]),
    ({"type": "null"}, ["null"]),
    ({"type": ["string", "integer"]}, ['"a"', "7"]),
    ({}, ['{"b":1,"a":[1.10,null]}', "[]", "1.5", '"a"']),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, ['{"k":1}', "{}"]),
]
ODD = [
    *TEXTS,
    *"""null true 0 8 1.0 1.5 1.239 1.6 2147483648 9007199254740993 9223372036854775808 18446744073709551617
    1e999 1e-400 4.9e-324 NaN 0.123456789012345678901 1.50000000000000001 19.990000000000000001 01 1. [] {}
    19.990000000000001 123456789012345678.5 100000000000000000001e0 0.00000000000000000000123456789012345678
    [null] [1,"a"] [[1]] [1.10000000000000000001] {"a":null} {"a":1,"a":2} {"z":{}} "19.99" "1" "c" "ab"
    "\\ud800" "\\u003a" "2024-02-30" "2024-05-01T12:00:00" "2024-05-01t12:00:00z"
    "2024-05-01T12:00:00.1234567Z" """.split(),  # noqa: SIM905
]
DAMAGE = [b"", b"\xff", b",", b"}", b"{}", b"\n", b" ", b"\xef\xbb\xbf", b"\\u0061", b'"']


class Node:
    """A part of a schema, which writes values for itself."""

    def __init__(self, random, definitions, depth=0):
        self.members, self.item, self.values = None, None, None
        if depth == 0 or (depth < 3 and random.random() < 0.15):
            keys = random.sample(KEYS, random.randint(1, 4))
            self.members = {key: Node(random, definitions, depth + 1) for key in keys}
            self.required = [key for key in keys if random.random() < 0.5]
            properties = {key: each.schema for key, each in self.members.items()}
            schema = {"type": "object", "properties": properties, "required": self.required}
            schema |= random.choice([{}, {}, {}, {"additionalProperties": False}, {"minProperties": 1}])
        elif depth < 3 and random.random() < 0.15:
            self.item = Node(random, definitions, depth + 1)
            schema = {"type": "array", "items": self.item.schema} | random.choice([{}, {}, {"maxItems": 2}])
        else:
            schema, self.values = random.choice(LEAVES)
        if depth and random.random() < 0.15:
            definitions[name := f"d{len(definitions)}"] = schema
            schema = {"$ref": f"#/definitions/{name}"}
        self.is_nullable = depth and random.random() < 0.3
        self.schema = (
            {random.choice(["anyOf", "oneOf"]): [{"type": "null"}, schema]} if self.is_nullable else schema
        )

    def write(self, random, odds, comma):
        """Return JSON text, in which each part is something odd with the chance `odds`."""
        if random.random() < odds:
            return random.choice(ODD) if random.random() < 0.8 else "null"
        if self.is_nullable and random.random() < 0.2:
            return "null"
        if self.item:
            return (
                f"[{comma.join(self.item.write(random, odds, comma) for _ in range(random.randint(0, 2)))}]"
            )
        if self.values:
            return random.choice(self.values)
        keys = [key for key in self.members if key in self.required or random.random() < 0.8]
        keys = [key for key in keys if random.random() >= odds]
        pairs = [(key, self.members[key].write(random, odds, comma)) for key in keys]
        if random.random() < odds:
            pairs.insert(0, random.choice([*pairs, (random.choice(KEYS), random.choice(["null", *ODD]))]))
        return (
            "{"
            + comma.join(f"{json.dumps(key, ensure_ascii=comma != ',')}:{text}" for key, text in pairs)
            + "}"
        )


@cache
def _setting(folder):
    project = Project(folder)
    services = project.services()
    return project, services, services.__enter__()


def native_json(random, folder):
    """The native reader changes no outcome. Returns how many chunks it read."""
    project, _, services = _setting(folder)
    definitions, stream, role = (
        {},
        services.stream("s"),
        random.choice(["none", "contract", "writer", "both"]),
    )
    root = Node(random, definitions)
    schema = root.schema | {"definitions": definitions}
    prefix, contract = b"", None
    try:
        if role in ("writer", "both"):
            prefix = project.register(schema, kind="JSON").prefix
        if role in ("contract", "both"):
            contract = VersionedSchema(
                rewrite(parse_schema(json.dumps(schema)), _with_decimals), decimal_numbers=True
            )
        state = applied(None, stream.rules, contract)
    except InputError:
        return 0
    read, router = [], services.router(stream)

    def natively(*arguments):
        read.append("it raised")  # The chunk would hide an error, and go on without the native reader.
        read[-1] = native_records.flatten_natively(*arguments)
        return read[-1]

    for odds in (0, 0.02, random.choice([0.02, 0.1])):
        comma = random.choice([",", ",", ",\n "])
        values = [
            prefix + _damaged(random, root.write(random, odds, comma).encode(), odds) for _ in range(40)
        ]
        native, _ = _outcome(router, values, state, natively)
        expected, state = _outcome(router, values, state, lambda *_: None)
        assert "it raised" not in read, (schema, values)
        for name, found in native.items():
            assert found == expected[name], (name, schema, values)
    return sum(each is not None for each in read)


def _with_decimals(_, field):
    return replace(field, type=Decimal(6, 2)) if "multipleOf" in dict(field.constraints) else field


def _damaged(random, text, odds):
    at = random.randint(0, len(text))
    return (
        text[:at] + random.choice(DAMAGE) + text[at + random.randint(0, 1) :]
        if random.random() < odds
        else text
    )


def _outcome(router, values, state, natively):
    count = len(values)
    messages = message_table(
        count, value=values, partition=[0] * count, offset=range(count), timestamp=[0] * count
    )
    with (
        mock.patch.object(chunks, "flatten_natively", natively),
        mock.patch.object(native_records, "FEWEST_PAYLOADS", 1),
        mock.patch.object(JsonDecoder, "chunk_size", 5),
    ):
        routed = router.route(router.decode(messages, state), DecisionContext(NOW, state))
    columns = {}
    for name in routed.rows.column_names if routed.rows else ():
        column = routed.rows[name]
        column.validate(full=True)
        if column.null_count < len(column):  # To a sink, a column of nulls is one that is left out.
            columns[name] = column.type, column.to_string(window=count)
            with suppress(OverflowError):
                columns[name] = column.type, repr(column.to_pylist())  # `repr` tells -0.0 from 0.0
    dead = [(rejection, letters.to_pylist()) for rejection, letters in routed.dead_letters]
    outcome = {"rows": columns, "dead letters": dead, "state": routed.state, "events": routed.evolutions}
    return outcome, routed.state

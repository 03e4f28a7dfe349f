"""Fuzz targets that take raw bytes, and route them as messages beside a good one.

No input may fail the batch, cause an unexpected error, or keep the good message from landing.
"""

from contextlib import ExitStack
from typing import get_args

from gate.config.settings import KeyFormat
from gate.decide.apply_config import applied
from gate.decide.decision import DecisionContext
from gate.decode.framing import KEY_HEADER, VALUE_HEADER
from gate.model.messages import message_table
from gate.schemas.contract import load_contract
from gate.sinks.row_checks import invalid_rows
from registry import clock
from tests.support.project import Project, decimal, logical, optional, record

KEY_FORMATS = get_args(KeyFormat)
COLUMNS = {
    "i": "long",
    "f": "double",
    "g": "float",
    "d": decimal(12, 2),
    "s": "string",
    "b": "boolean",
    "t": logical("timestamp-micros"),
    "n": logical("timestamp-nanos"),
    "c": logical("time-micros"),
    "y": logical("date", "int"),
    "l": {"type": "array", "items": decimal(9, 3)},
    "m": {"type": "map", "values": "double"},
    "r": record("Inner", x=optional("long")),
}
VARIABLE_SCALE = {
    "title": "io.debezium.data.VariableScaleDecimal",
    "properties": {"scale": {"type": "integer"}, "value": {"type": "string"}},
}
JSON_SCHEMA = {
    "properties": {
        "i": {"type": "integer", "multipleOf": 2},
        "f": {"type": "number", "maximum": 9.5},
        "t": {"type": "string", "format": "date-time"},
        "e": {"enum": [1, 2.5, "a"]},
        "v": VARIABLE_SCALE,
        "y": {"type": "integer", "title": "io.debezium.time.Date"},
    }
}
RECORDS = [
    b'{"i":-12,"f":1.5e-7,"g":0.1,"d":"19.99","s":"\\ud83d\\ude00","b":true,"l":[1.25,null],"m":{"k":NaN}}',
    b'{"t":"2024-05-01T12:00:00.1234567+02:00","n":"9999-12-31T23:59:60Z","c":"37:00:00","y":"2024-02-29"}',
    b'{"r":{"x":9223372036854775808,"new":[[],{}]},"f":12345678901234567890.123456789,"s":1e99999999999}',
    b'{"i":2,"e":2.5,"v":{"scale":3,"value":"B88="},"y":19000,"t":"infinity"}',
]


class Batches:
    """Routes batches for several streams. It stores nothing, so every input meets the same state."""

    def __init__(self, folder):
        project = Project(folder)
        project.write("c.avsc", record(**{name: optional(each) for name, each in COLUMNS.items()}))
        streams = {
            "inferred": {},
            "declared": {"contract": "c.avsc", "enforce_constraints": True},
            "texts": {"contract": "c.avsc", "as_text": list(COLUMNS)},
            **{each: {"key_format": each} for each in KEY_FORMATS},
        }
        project.configure(streams=streams)
        self._json = project.register(JSON_SCHEMA, "inferred-value", "JSON")
        self._avro = project.register(record(i="long", s="string"), "inferred-value")
        schemas = [
            (record(id="long", at=COLUMNS["t"]), "AVRO"),
            ("string", "AVRO"),
            ({"type": "number"}, "JSON"),
        ]
        for name in ("auto", "framed"):
            key, text, number = (project.register(each, f"{name}-key", kind) for each, kind in schemas)
        keys = [key(id=1, at=0), text("a"), number(1.5), b"\1" + bytes(20), bytes(8), b'{"a": 1e400}']
        self.seeds = {
            "json": [bytes([stream]) + b"\n".join(RECORDS) for stream in range(4)],
            "keys": [bytes([number]) + each for number in range(len(KEY_FORMATS)) for each in keys],
            "framing": [self._avro(i=1, s="a"), self._json(i=2), b"\1" + bytes(20), RECORDS[0]],
        }
        self._stack = ExitStack()
        services = self._stack.enter_context(project.services())
        self._streams = {}
        for stream in map(services.stream, streams):
            state = applied(None, stream.rules, load_contract(stream, services.registry))
            self._streams[stream.name] = services.router(stream), state

    def close(self):
        self._stack.close()

    def json(self, data):
        """The first byte picks the stream, and each line of the rest is a message."""
        lines, stream = data[1:].split(b"\n")[:16], sum(data[:1]) % 4
        prefix = self._json.prefix if stream == 3 else b""
        self._route(("inferred", "declared", "texts")[stream % 3], value=[prefix + each for each in lines])

    def keys(self, data):
        """The first byte picks the `key_format`. No key keeps its message from landing."""
        stream, (key, _, header) = KEY_FORMATS[sum(data[:1]) % len(KEY_FORMATS)], data[1:].partition(b"\n")
        columns = {"value": [b"{}"] * 2, "key": [data[1:], key], "headers": [None, [(KEY_HEADER, header)]]}
        assert not self._route(stream, **columns).dead_letters

    def framing(self, data):
        value, _, header = data.partition(b"\n")
        self._route("inferred", value=[data, value], headers=[None, [(VALUE_HEADER, header)]])

    def _route(self, stream, **columns):
        router, state = self._streams[stream]
        count = len(columns["value"]) + 1
        columns = {name: [b"{}" if name == "value" else None, *each] for name, each in columns.items()}
        messages = message_table(
            count, partition=[0] * count, offset=range(count), timestamp=[0] * count, **columns
        )
        routed = router.route(router.decode(messages, state), DecisionContext(clock.now(), state))

        dead = [each for _, letters in routed.dead_letters for each in letters.to_pylist()]
        landed = routed.rows["_offset"].to_pylist()
        assert sorted(landed + [each["offset"] for each in dead]) == list(range(count))
        assert landed[0] == 0
        assert not any("unexpectedly" in (each["reason"] or "") for each in dead), dead
        routed.rows.validate(full=True)
        invalid_rows(
            routed.rows, routed.state.shape.table_columns
        )  # Raises for a type that is not the column's.
        return routed

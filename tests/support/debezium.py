"""A source table, and the messages that Debezium's PostgreSQL connector sends as it changes.

`Source.rows` is the truth that a current table must equal. `tests/peers` checks the real program.
"""

import base64
import json
import zlib
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from gate.actions.apply import apply_once
from gate.model.messages import Batch, message_table

PLACEHOLDER = "__debezium_unavailable_value"
DECIMAL = "org.apache.kafka.connect.data.Decimal"

INT, LONG, TEXT, BYTES = ({"type": name} for name in ("int32", "int64", "string", "bytes"))
DATE = {"type": "int32", "name": "io.debezium.time.Date"}


def money(precision=12, scale=2):
    parameters = {"scale": str(scale), "connect.decimal.precision": str(precision)}
    return {"type": "bytes", "name": DECIMAL, "parameters": parameters}


def array(items):
    return {"type": "array", "items": items | {"optional": True}}


def struct(fields, required=(), **more):
    listed = [each | {"field": name, "optional": name not in required} for name, each in fields.items()]
    return {"type": "struct", "fields": listed, **more}


SOURCE = struct({"connector": TEXT, "sequence": TEXT, "lsn": LONG, "ts_ms": LONG}, ["connector"])


class Event(NamedTuple):
    """One message, before a converter has written it. A tombstone has no `op`."""

    key: dict | None
    key_schema: dict
    columns: dict
    op: str | None = None
    source: dict | None = None
    before: dict | None = None
    after: dict | None = None
    old_key: dict | None = None


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list


class Source:
    """`columns` are Connect's types by name. The `toasted` ones are left out of an update that keeps them."""

    def __init__(self, columns, key=("id",), toasted=()):
        self.columns, self.key, self.toasted = dict(columns), key, toasted
        self.rows, self.events, self.lsn = {}, [], 1000

    def insert(self, **values):
        row = dict.fromkeys(self.columns) | values
        self.rows[self.key_of(row)] = row
        self._send("c", row, after=row)

    def update(self, key, **values):
        old = self.rows.pop(_tuple(key))
        row = dict.fromkeys(self.columns) | old | values
        self.rows[self.key_of(row)] = row
        kept = [name for name in self.toasted if name not in values and row[name] is not None]
        sent = row | {name: _placeholder(self.columns[name]) for name in kept}
        if self.key_of(row) == self.key_of(old):
            self._send("u", row, after=sent)
            return
        self._delete(old)
        self.lsn -= 8
        self._send("c", row, after=sent, old_key={name: old[name] for name in self.key})

    def delete(self, key):
        self._delete(self.rows.pop(_tuple(key)))

    def truncate(self):
        self.rows.clear()
        self._send("t", None)

    def snapshot(self):
        self.lsn += 8
        for row in self.rows.values():
            self.lsn -= 8
            self._send("r", row, after=row)

    def key_of(self, row):
        return tuple(row[name] for name in self.key)

    def table(self):
        return [dict.fromkeys(self.columns) | self.rows[key] for key in sorted(self.rows)]

    def _delete(self, row):
        made_up = {name: "" if each == TEXT else None for name, each in self.columns.items()}
        self._send("d", row, before=made_up | {name: row[name] for name in self.key})
        self.events.append(Event(*self.events[-1][:3]))

    def _send(self, op, row, **more):
        self.lsn += 8
        source = {"connector": "postgresql", "sequence": f'[null,"{self.lsn}"]', "lsn": self.lsn, "ts_ms": 0}
        key_schema = struct({name: self.columns[name] for name in self.key}, self.key)
        key = row and {name: row[name] for name in self.key}
        self.events.append(Event(key, key_schema, dict(self.columns), op, source, **more))


class Topic:
    """Writes events as a converter does: `connect`, `plain`, `avro`, `json_schema`, or `unwrapped` JSON."""

    def __init__(self, project, converter="connect", partitions=3):
        self.converter, self.ends, self._project = converter, [0] * partitions, project
        self._versions = {}

    def send(self, events):
        return [message for event in events if (message := self._message(event))]

    def _message(self, event):
        if self.converter == "unwrapped" and event.op == "t":
            return None
        key = event.key and self._written(event.key_schema, event.key, "s-key")
        partition = zlib.crc32(repr(event.key).encode()) % len(self.ends)
        self.ends[partition] += 1
        old_key = event.old_key and _dumps(_as_json(event.key_schema, event.old_key))
        headers = [{"key": "__debezium.oldkey", "value": old_key}] if old_key else []
        return Message(partition, self.ends[partition] - 1, sum(self.ends), key, self._value(event), headers)

    def _value(self, event):
        if event.op is None:
            return None
        row = struct(event.columns, event.key or [each["field"] for each in event.key_schema["fields"]])
        if self.converter == "unwrapped":
            flags = {"__deleted": str(event.op == "d").lower(), "__source_lsn": event.source["lsn"]}
            return _dumps(_as_json(row, event.after or event.before) | flags)
        envelope = struct({"before": row, "after": row, "source": SOURCE, "op": TEXT}, ["source", "op"])
        value = {"before": event.before, "after": event.after, "source": event.source, "op": event.op}
        return self._written(envelope, value, "s-value")

    def _written(self, schema, value, subject):
        if self.converter == "connect":
            return _dumps({"schema": schema, "payload": _as_json(schema, value)})
        if self.converter in ("plain", "unwrapped"):
            return _dumps(_as_json(schema, value, decimal=str))
        if (text := json.dumps(schema)) not in self._versions:
            is_avro = self.converter == "avro"
            translated = avro_schema(schema) if is_avro else _json_schema(schema)
            self._versions[text] = self._project.register(translated, subject, "AVRO" if is_avro else "JSON")
        return self._versions[text](value if self.converter == "avro" else _as_json(schema, value))


def land(project, *batches):
    """Lands each list of messages as one batch. Within a partition they must be in order, with no gaps."""
    with project.services() as services:
        apply_once(services, stream := services.stream("s"))
        pipeline = services.pipeline(stream)
        for messages in filter(None, batches):
            starts = {each.partition: each.offset for each in reversed(messages)}
            ends = {each.partition: each.offset + 1 for each in messages}
            columns = dict(zip(Message._fields, zip(*messages, strict=True), strict=True))
            pipeline.land(Batch(message_table(len(messages), **columns), starts, ends, "topic"))


def current(project, columns="*", order="1"):
    """The current table's rows, without the gate's own columns."""
    rows = project.query(f'SELECT {columns} FROM "current".s ORDER BY {order}')
    return [{name: value for name, value in row.items() if not name.startswith("_")} for row in rows]


def avro_schema(schema, name="R"):
    if schema["type"] == "struct":
        fields = [
            {"name": each["field"], "type": avro_schema(each, f"{name}_{each['field']}")}
            | ({"default": None} if each["optional"] else {})
            for each in schema["fields"]
        ]
        found = {"type": "record", "name": name, "fields": fields}
    elif schema["type"] == "array":
        found = {"type": "array", "items": avro_schema(schema["items"], name)}
    else:
        found = {"type": {"int32": "int", "int64": "long"}.get(schema["type"], schema["type"])}
    if "name" in schema:
        found |= {"connect.name": schema["name"], "connect.parameters": schema.get("parameters", {})}
    if schema.get("name") == DECIMAL:
        scale, precision = map(int, schema["parameters"].values())
        found |= {"logicalType": "decimal", "precision": precision, "scale": scale}
    if schema.get("name") == DATE["name"]:
        found |= {"logicalType": "date"}
    return ["null", found] if schema.get("optional") else found


def _json_schema(schema):
    if schema["type"] == "struct":
        found = {
            "type": "object",
            "properties": {each["field"]: _json_schema(each) for each in schema["fields"]},
        }
    elif schema["type"] == "array":
        found = {"type": "array", "items": _json_schema(schema["items"])}
    elif schema.get("name") == DECIMAL:
        found = {"type": "number", "connect.parameters": schema["parameters"]}
    else:
        found = {"type": "integer" if schema["type"].startswith("int") else "string"}
    found |= {"title": schema["name"]} if "name" in schema else {}
    return {"oneOf": [{"type": "null"}, found]} if schema.get("optional") else found


def _as_json(schema, value, decimal=None):
    match value:
        case dict():
            fields = {each["field"]: each for each in schema["fields"]}
            return {name: _as_json(fields[name], value.get(name), decimal) for name in fields}
        case list():
            return [_as_json(schema["items"], each, decimal) for each in value]
        case Decimal() if decimal:
            return decimal(value)
        case Decimal():
            digits = int(value.scaleb(int(schema["parameters"]["scale"])))
            return _as_json(schema, digits.to_bytes(digits.bit_length() // 8 + 1, signed=True))
        case bytes():
            return base64.b64encode(value).decode()
        case date():
            return (value - date(1970, 1, 1)).days
    return value


def _placeholder(schema):
    if schema["type"] != "array":
        return PLACEHOLDER if schema["type"] == "string" else PLACEHOLDER.encode()
    if schema["items"].get("name") == DECIMAL:
        return list(map(Decimal, PLACEHOLDER.encode()))
    return list(PLACEHOLDER.encode()) if "int" in schema["items"]["type"] else [_placeholder(schema["items"])]


def _dumps(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def _tuple(key):
    return key if isinstance(key, tuple) else (key,)

"""Translates a Kafka Connect schema to Avro, as Connect's Avro converter does, so that both read alike."""

import itertools
import json
from typing import Any

import msgspec

from registry.errors import SchemaError
from registry.formats import connect
from registry.formats.connect import PAIR
from registry.formats.source import SchemaSource

_PRIMITIVES = {
    **dict.fromkeys(("int8", "int16", "int32"), "int"),
    "int64": "long",
    **dict.fromkeys(("float", "float32"), "float"),
    **dict.fromkeys(("double", "float64"), "double"),
    **{name: name for name in ("boolean", "string", "bytes")},
}


class _Node(msgspec.Struct, frozen=True):
    type: str
    optional: bool = False
    name: str | None = None
    field: str | None = None
    default: Any = None
    parameters: dict[str, str] = {}
    fields: "tuple[_Node, ...]" = ()
    items: "_Node | None" = None
    keys: "_Node | None" = None
    values: "_Node | None" = None


def as_avro(source: SchemaSource) -> SchemaSource:
    try:
        root = msgspec.json.decode(source.text, type=_Node)
        return SchemaSource("AVRO", json.dumps(_Translator().required(root)))
    except (msgspec.DecodeError, RecursionError) as error:
        raise SchemaError(f"It is not a Kafka Connect schema: {error}.") from None


class _Translator:
    def __init__(self) -> None:
        self._names = (f"Struct{number}" for number in itertools.count())

    def type(self, node: _Node) -> Any:
        return ["null", self.required(node)] if node.optional else self.required(node)

    def required(self, node: _Node) -> Any:
        named = {"connect.name": node.name, "connect.parameters": node.parameters} if node.name else {}
        match node:
            case _Node(type="struct"):
                return self._record([self._field(each.field, each) for each in node.fields]) | named
            case _Node(type="array", items=_Node() as items):
                return {"type": "array", "items": self.type(items)}
            case _Node(type="map", keys=_Node(type="string"), values=_Node() as values):
                return {"type": "map", "values": self.type(values)}
            case _Node(type="map", keys=_Node() as keys, values=_Node() as values):
                entry = self._record([self._field("key", keys), self._field("value", values)])
                return {"type": "array", "items": entry | {PAIR: True}}
            case _Node(name=connect.DECIMAL) if not connect.decimal_digits(node.parameters):
                raise SchemaError("It is not a Kafka Connect schema: a decimal has no usable `scale`.")
            case _ if node.type in _PRIMITIVES:
                return {"type": _PRIMITIVES[node.type]} | named if named else _PRIMITIVES[node.type]
        raise SchemaError(
            f"It is not a Kafka Connect schema: the type {node.type!r} is unknown or incomplete."
        )

    def _record(self, fields: list[dict[str, Any]]) -> dict[str, Any]:
        return {"type": "record", "name": next(self._names), "connect.name": "", "fields": fields}

    def _field(self, name: str | None, node: _Node) -> dict[str, Any]:
        if name is None:
            raise SchemaError("It is not a Kafka Connect schema: a field of a struct has no `field`.")
        annotations: dict[str, str] = {
            key: node.parameters[key] for key in ("unit", "meaning") if key in node.parameters
        }
        field: dict[str, Any] = {"name": name, "type": self.type(node), **annotations}
        return field | {"default": node.default} if node.optional or node.default is not None else field

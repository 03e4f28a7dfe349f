"""Edits the fields of a parsed Avro schema."""

import re
from typing import Any

from registry.formats.editor import (
    ELSEWHERE,
    HAS_PARTS,
    Editor,
    JsonObject,
    Uneditable,
    annotations_of,
    reordered,
)
from registry.formats.sql_types import UNBOUNDED
from registry.model import types
from registry.model.types import Field, Type, describe

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ANNOTATIONS = ("unit", "x-unit", "meaning", "x-meaning")


class AvroEditor(Editor):
    members = "fields"

    def nearest(self, type_: Type | None) -> tuple[Type, ...]:
        match type_:
            case None | types.Json() | types.String(int()):
                return (types.String(),)
            case types.Binary(int()):
                return (types.Binary(),)
            case types.Integer(8 | 16):
                return (types.INT32,)
            case types.Decimal() if type_ == UNBOUNDED:
                return types.Decimal(38, 9), types.String()
            case types.Time(digits):
                return (types.Time(3 if digits <= 3 else 6),)
            case types.Timestamp(digits, zoned):
                return (types.Timestamp(3 if digits <= 3 else 6 if digits <= 6 else 9, zoned),)
            case _:
                return ()

    def field(self, record: Any, name: str) -> JsonObject:
        fields = record.get("fields", ()) if isinstance(record, dict) else ()
        found: JsonObject | None = next((each for each in fields if each["name"] == name), None)
        if found is None:
            raise Uneditable(ELSEWHERE)
        return found

    def add(self, record: JsonObject, field: Field) -> None:
        record["fields"].append(self._node(field))

    def drop(self, record: JsonObject, name: str) -> None:
        record["fields"].remove(self.field(record, name))

    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        field = self.field(record, name)
        node, key = field, "type"
        while isinstance(old := _present(node[key]), dict):
            if "items" in old and isinstance(type_, types.List):
                node, key, type_ = old, "items", type_.item.type
            elif "values" in old and isinstance(type_, types.Map):
                node, key, type_ = old, "values", type_.value.type
            elif old.keys() & {"fields", "items", "values"}:
                raise Uneditable(HAS_PARTS)
            else:
                field.update({each: old[each] for each in _ANNOTATIONS if each in old})
                break
        new, is_union = self.type_node(type_, name), isinstance(node[key], list)
        node[key] = [each if each == "null" else new for each in node[key]] if is_union else new

    def set_enum(self, record: JsonObject, name: str, values: list[str]) -> None:
        enum = self._innermost(self.field(record, name))
        if "symbols" not in enum:
            raise Uneditable(ELSEWHERE)
        if all(map(NAME.fullmatch, values)):
            enum["symbols"] = reordered(enum["symbols"], values)
            return
        for key in ("name", "namespace", "aliases", "symbols", "default"):  # No enum can have these symbols.
            enum.pop(key, None)
        enum["type"] = "string"

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        node = self.field(record, name)
        inner = _present(node["type"])
        # A default must be of a union's first type.
        node["type"] = ([inner, "null"] if "default" in node else ["null", inner]) if nullable else inner
        if not nullable and node.get("default", "") is None:
            del node["default"]

    def _item(self, node: JsonObject) -> JsonObject | None:
        inner = _present(node.get("items", node.get("values", node["type"])))
        return inner if isinstance(inner, dict) else None

    def _node(self, field: Field, parent: str = "") -> JsonObject:
        if not NAME.fullmatch(field.name):
            raise Uneditable("Avro does not allow that name")
        type_ = self.type_node(field.type, f"{parent}_{field.name}" if parent else field.name)
        typed = {"type": ["null", type_], "default": None} if field.nullable else {"type": type_}
        return {"name": field.name} | typed | annotations_of(field)

    def type_node(self, type_: Type, name: str) -> Any:
        match type_ := next(iter(self.nearest(type_)), type_):
            case types.Boolean() | types.String():
                return type(type_).__name__.lower()
            case types.Binary():
                return "bytes"
            case types.Integer(bits):
                return "long" if bits > 32 else "int"
            case types.Float(bits):
                return "double" if bits > 32 else "float"
            case types.Decimal(precision, scale):
                return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
            case types.Date():
                return {"type": "int", "logicalType": "date"}
            case types.Time(3):
                return {"type": "int", "logicalType": "time-millis"}
            case types.Time():
                return {"type": "long", "logicalType": "time-micros"}
            case types.Timestamp(digits, zoned):
                unit = "nanos" if digits > 6 else "micros" if digits > 3 else "millis"
                return {"type": "long", "logicalType": f"{'' if zoned else 'local-'}timestamp-{unit}"}
            case types.List(item):
                return {"type": "array", "items": self.type_node(item.type, name)}
            case types.Map(value):
                return {"type": "map", "values": self.type_node(value.type, name)}
            case types.Record(fields):
                return {"type": "record", "name": name, "fields": [self._node(each, name) for each in fields]}
            case _:
                raise Uneditable(f"Avro has no {describe(type_)}")


def _present(type_: Any) -> Any:
    """Return a type, or the branch of a union that is not null."""
    present = [each for each in (type_ if isinstance(type_, list) else [type_]) if each != "null"]
    if len(present) != 1:
        raise Uneditable("the field is a union of several types")
    return present[0]

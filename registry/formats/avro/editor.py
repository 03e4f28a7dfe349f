"""Edits the fields of a parsed Avro schema."""

import re
from typing import Any

from registry.formats.editor import ELSEWHERE, HAS_PARTS, Editor, JsonObject, Uneditable, annotations_of
from registry.model import types
from registry.model.types import Field, Type, describe


class AvroEditor(Editor):
    members = "fields"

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
        node = self.field(record, name)
        old = self._inside(node)
        if isinstance(old, dict):
            if old.keys() & {"fields", "items", "values"}:
                raise Uneditable(HAS_PARTS)
            node.update({key: old[key] for key in ("unit", "x-unit", "meaning", "x-meaning") if key in old})
        new = self._typed(type_, name)
        is_union = isinstance(node["type"], list)
        node["type"] = [each if each == "null" else new for each in node["type"]] if is_union else new

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        node = self.field(record, name)
        inner = self._inside(node)
        # A default must be of a union's first type.
        node["type"] = ([inner, "null"] if "default" in node else ["null", inner]) if nullable else inner
        if not nullable and node.get("default", "") is None:
            del node["default"]

    def _inside(self, field: JsonObject) -> Any:
        branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
        present = [each for each in branches if each != "null"]
        if len(present) != 1:
            raise Uneditable("the field is a union of several types")
        return present[0]

    def _node(self, field: Field) -> JsonObject:
        if not re.fullmatch(r"[A-Za-z_]\w*", field.name, re.ASCII):
            raise Uneditable("Avro does not allow that name")
        type_ = self._typed(field.type, field.name)
        typed = {"type": ["null", type_], "default": None} if field.nullable else {"type": type_}
        return {"name": field.name} | typed | annotations_of(field)

    def _typed(self, type_: Type, name: str) -> Any:
        match type_:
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
            case types.Time():
                return {"type": "long", "logicalType": "time-micros"}
            case types.Timestamp(digits, zoned):
                unit = "nanos" if digits > 6 else "micros" if digits > 3 else "millis"
                return {"type": "long", "logicalType": f"{'' if zoned else 'local-'}timestamp-{unit}"}
            case types.List(item):
                return {"type": "array", "items": self._typed(item.type, name)}
            case types.Map(value):
                return {"type": "map", "values": self._typed(value.type, name)}
            case types.Record(fields):
                return {"type": "record", "name": name, "fields": [self._node(each) for each in fields]}
            case _:
                raise Uneditable(f"Avro has no {describe(type_)}")

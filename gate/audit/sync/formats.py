"""One field's edits, in each format that a contract can have. They change the document they are given."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from gate.audit.field_lists import field_node, type_node
from gate.audit.sync.splicing import Uneditable
from registry.formats.detect import detect_format
from registry.model.types import (
    Binary,
    Boolean,
    Date,
    Decimal,
    Field,
    Float,
    Integer,
    Json,
    List,
    Map,
    Record,
    String,
    Time,
    Timestamp,
    Type,
    describe,
)

Node: TypeAlias = dict[str, Any]

_ELSEWHERE = "the field is defined through a reference or a combination of schemas"


class Editor(ABC):
    """A field is given as the record that holds it, and its name."""

    members: ClassVar[str]

    def record(self, document: Any, names: Sequence[str]) -> Node:
        node = document
        for name in names:
            node = self._inside(self.field(node, name))
        if not isinstance(node, dict) or self.members not in node:
            raise Uneditable(_ELSEWHERE)
        return node

    def field(self, record: Any, name: str) -> Node:
        found = record.get(self.members, {}).get(name) if isinstance(record, dict) else None
        if not isinstance(found, dict) or "$ref" in found:
            raise Uneditable(_ELSEWHERE)
        return found

    def drop(self, record: Node, name: str) -> None:
        if record[self.members].pop(name, None) is None:
            raise Uneditable(_ELSEWHERE)

    @abstractmethod
    def add(self, record: Node, field: Field) -> None: ...

    @abstractmethod
    def retype(self, record: Node, name: str, type_: Type) -> None: ...

    @abstractmethod
    def set_nullable(self, record: Node, name: str, nullable: bool) -> None: ...

    def _inside(self, field: Node) -> Any:
        return field


class _FieldList(Editor):
    members = "fields"

    def field(self, record: Any, name: str) -> Node:
        if isinstance(short := record.get("fields", {}).get(name), str):
            record["fields"][name] = {"type": short}
        return super().field(record, name)

    def add(self, record: Node, field: Field) -> None:
        record["fields"][field.name] = field_node(field)

    def retype(self, record: Node, name: str, type_: Type) -> None:
        if self.field(record, name).keys() & {"fields", "items"}:
            raise Uneditable("a new type would replace what the contract says of its parts")
        self.field(record, name).update(type_node(type_))

    def set_nullable(self, record: Node, name: str, nullable: bool) -> None:
        self.field(record, name)["nullable"] = nullable


class _JsonSchema(Editor):
    members = "properties"

    def add(self, record: Node, field: Field) -> None:
        record["properties"][field.name] = self._node(field)
        if field.required:
            record.setdefault("required", []).append(field.name)

    def drop(self, record: Node, name: str) -> None:
        super().drop(record, name)
        if name in record.get("required", ()):
            record["required"].remove(name)

    def retype(self, record: Node, name: str, type_: Type) -> None:
        node, nullable = self.field(record, name), "null" in self._types(record, name)
        if node.keys() & {"properties", "items"}:
            raise Uneditable("a new type would replace what the contract says of its parts")
        new = self._node(Field("", type_, nullable=nullable))
        for key in {"format", "maxLength"} - new.keys():
            node.pop(key, None)
        node.update(new)

    def set_nullable(self, record: Node, name: str, nullable: bool) -> None:
        types = [each for each in self._types(record, name) if each != "null"] + ["null"] * nullable
        self.field(record, name)["type"] = types[0] if len(types) == 1 else types
        if not nullable and name not in record.get("required", ()):
            record.setdefault("required", []).append(name)

    def _types(self, record: Node, name: str) -> list[str]:
        types = self.field(record, name).get("type")
        if types is None:
            raise Uneditable(_ELSEWHERE)
        return types if isinstance(types, list) else [types]

    def _node(self, field: Field) -> Node:
        node = self._typed(field.type)
        if field.nullable and "type" in node:
            node["type"] = [node["type"], "null"]
        return node | _notes(field)

    def _typed(self, type_: Type) -> Node:
        match type_:
            case Boolean():
                return {"type": "boolean"}
            case Integer():
                return {"type": "integer"}
            case Float():
                return {"type": "number"}
            case String(length):
                return {"type": "string"} | ({} if length is None else {"maxLength": length})
            case Date() | Timestamp(zoned=True):
                return {"type": "string", "format": "date" if type_ == Date() else "date-time"}
            case List(item):
                return {"type": "array", "items": self._node(item)}
            case Record(fields):
                return {"type": "object", "properties": {each.name: self._node(each) for each in fields}}
            case Json():
                return {}
            case _:
                raise Uneditable(f"JSON Schema has no {describe(type_)}")


class _Avro(Editor):
    members = "fields"

    def field(self, record: Any, name: str) -> Node:
        fields = record.get("fields", ()) if isinstance(record, dict) else ()
        found: Node | None = next((each for each in fields if each["name"] == name), None)
        if found is None:
            raise Uneditable(_ELSEWHERE)
        return found

    def add(self, record: Node, field: Field) -> None:
        record["fields"].append(self._node(field))

    def drop(self, record: Node, name: str) -> None:
        record["fields"].remove(self.field(record, name))

    def retype(self, record: Node, name: str, type_: Type) -> None:
        node = self.field(record, name)
        old = self._inside(node)
        if isinstance(old, dict):
            if old.keys() & {"fields", "items", "values"}:
                raise Uneditable("a new type would replace what the contract says of its parts")
            node.update({key: old[key] for key in ("unit", "x-unit", "meaning", "x-meaning") if key in old})
        new = self._typed(type_, name)
        is_union = isinstance(node["type"], list)
        node["type"] = [each if each == "null" else new for each in node["type"]] if is_union else new

    def set_nullable(self, record: Node, name: str, nullable: bool) -> None:
        node = self.field(record, name)
        inner = self._inside(node)
        # A default must be of a union's first type.
        node["type"] = ([inner, "null"] if "default" in node else ["null", inner]) if nullable else inner
        if not nullable and node.get("default", "") is None:
            del node["default"]

    def _inside(self, field: Node) -> Any:
        branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
        present = [each for each in branches if each != "null"]
        if len(present) != 1:
            raise Uneditable("the field is a union of several types")
        return present[0]

    def _node(self, field: Field) -> Node:
        if not re.fullmatch(r"[A-Za-z_]\w*", field.name, re.ASCII):
            raise Uneditable("Avro does not allow that name")
        type_ = self._typed(field.type, field.name)
        typed = {"type": ["null", type_], "default": None} if field.nullable else {"type": type_}
        return {"name": field.name} | typed | _notes(field)

    def _typed(self, type_: Type, name: str) -> Any:
        match type_:
            case Boolean() | String():
                return type(type_).__name__.lower()
            case Binary():
                return "bytes"
            case Integer(bits):
                return "long" if bits > 32 else "int"
            case Float(bits):
                return "double" if bits > 32 else "float"
            case Decimal(precision, scale):
                return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
            case Date():
                return {"type": "int", "logicalType": "date"}
            case Time():
                return {"type": "long", "logicalType": "time-micros"}
            case Timestamp(digits, zoned):
                unit = "nanos" if digits > 6 else "micros" if digits > 3 else "millis"
                return {"type": "long", "logicalType": f"{'' if zoned else 'local-'}timestamp-{unit}"}
            case List(item):
                return {"type": "array", "items": self._typed(item.type, name)}
            case Map(value):
                return {"type": "map", "values": self._typed(value.type, name)}
            case Record(fields):
                return {"type": "record", "name": name, "fields": [self._node(each) for each in fields]}
            case _:
                raise Uneditable(f"Avro has no {describe(type_)}")


def editor_for(document: Any) -> Editor:
    return {"FIELDS": _FieldList(), "JSON": _JsonSchema(), "AVRO": _Avro()}[detect_format(document)]


def _notes(field: Field) -> Node:
    return {key: text for key, text in (("unit", field.unit), ("meaning", field.meaning)) if text}

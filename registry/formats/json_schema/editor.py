"""Edits the properties of a parsed JSON Schema."""

from registry.formats.editor import (
    ELSEWHERE,
    HAS_PARTS,
    Editor,
    JsonObject,
    Uneditable,
    annotations_of,
    enum_values,
    item_of,
    reordered,
)
from registry.model import types
from registry.model.types import Field, Type, describe

_DATE_TIME = types.Timestamp(6, zoned=True)


class JsonSchemaEditor(Editor):
    members = "properties"

    def nearest(self, type_: Type | None) -> tuple[Type, ...]:
        match type_:
            case types.Integer():
                return (types.INT64,)
            case types.Decimal(_, 0):
                return types.INT64, types.FLOAT64
            case types.Decimal() | types.Float():
                return (types.FLOAT64,)
            case types.Timestamp(zoned=True):
                return (_DATE_TIME,)
            case None | types.Timestamp() | types.Time() | types.Binary():
                return (types.String(),)
            case _:
                return ()

    def add(self, record: JsonObject, field: Field) -> None:
        record["properties"][field.name] = self._node(field)
        if field.required:
            record.setdefault("required", []).append(field.name)

    def drop(self, record: JsonObject, name: str) -> None:
        super().drop(record, name)
        if name in record.get("required", ()):
            record["required"].remove(name)

    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        node = self.field(record, name)
        while (item := self._item(node)) and (inner := item_of(type_)):
            if ("items" in node) != isinstance(type_, types.List):
                break
            node, type_ = item, inner.type
        if "properties" in node or self._item(node):
            raise Uneditable(HAS_PARTS)
        new = self._node(Field("", type_, nullable="null" in _type_names(node)))
        for key in {"type", "format", "maxLength"} - new.keys():
            node.pop(key, None)
        if any(isinstance(each, str) for each in node.get("enum", ())) != isinstance(type_, types.String):
            node.pop("enum", None)
        node.update(new)

    def set_enum(self, record: JsonObject, name: str, values: list[str]) -> None:
        node = self._innermost(self.field(record, name))
        if "enum" not in node:
            raise Uneditable(ELSEWHERE)
        node["enum"] = reordered(node["enum"], values)

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        node = self.field(record, name)
        names = [each for each in _type_names(node) if each != "null"] + ["null"] * nullable
        node["type"] = names[0] if len(names) == 1 else names
        if "enum" in node:
            node["enum"] = [each for each in node["enum"] if each is not None] + [None] * nullable
        if not nullable and name not in record.get("required", ()):
            record.setdefault("required", []).append(name)

    def _item(self, node: JsonObject) -> JsonObject | None:
        item = None if "properties" in node else node.get("items", node.get("additionalProperties"))
        return item if isinstance(item, dict) else None

    def _node(self, field: Field) -> JsonObject:
        node = self.type_node(field.type)
        if (values := enum_values(field)) is not None:
            node["enum"] = values + [None] * field.nullable
        if field.nullable and "type" in node:
            node["type"] = [node["type"], "null"]
        return node | annotations_of(field)

    def type_node(self, type_: Type) -> JsonObject:
        match type_ := next(iter(self.nearest(type_)), type_):
            case types.Boolean():
                return {"type": "boolean"}
            case types.Integer():
                return {"type": "integer"}
            case types.Float():
                return {"type": "number"}
            case types.String(length):
                return {"type": "string"} | ({} if length is None else {"maxLength": length})
            case types.Date() | types.Timestamp(zoned=True):
                return {"type": "string", "format": "date" if type_ == types.Date() else "date-time"}
            case types.List(item):
                return {"type": "array", "items": self._node(item)}
            case types.Map(value):
                return {"type": "object", "additionalProperties": self._node(value)}
            case types.Record(fields):
                return {"type": "object", "properties": {each.name: self._node(each) for each in fields}}
            case types.Json():
                return {}
            case _:
                raise Uneditable(f"JSON Schema has no {describe(type_)}")


def _type_names(node: JsonObject) -> list[str]:
    if node.keys() & {"$ref", "anyOf", "oneOf", "allOf", "const"}:
        raise Uneditable(ELSEWHERE)
    if "type" not in node and "enum" in node:
        return ["string"] + ["null"] * (None in node["enum"])
    names = node.get("type", "null")  # Without a type, a value may be anything, null too.
    return names if isinstance(names, list) else [names]

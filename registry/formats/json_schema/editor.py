"""Edits the properties of a parsed JSON Schema."""

from registry.formats.editor import ELSEWHERE, HAS_PARTS, Editor, JsonObject, Uneditable, annotations_of
from registry.model import types
from registry.model.types import Field, Type, describe


class JsonSchemaEditor(Editor):
    members = "properties"

    def add(self, record: JsonObject, field: Field) -> None:
        record["properties"][field.name] = self._node(field)
        if field.required:
            record.setdefault("required", []).append(field.name)

    def drop(self, record: JsonObject, name: str) -> None:
        super().drop(record, name)
        if name in record.get("required", ()):
            record["required"].remove(name)

    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        node, nullable = self.field(record, name), "null" in self._type_names(record, name)
        if node.keys() & {"properties", "items"}:
            raise Uneditable(HAS_PARTS)
        new = self._node(Field("", type_, nullable=nullable))
        for key in {"format", "maxLength"} - new.keys():
            node.pop(key, None)
        node.update(new)

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        names = [each for each in self._type_names(record, name) if each != "null"] + ["null"] * nullable
        self.field(record, name)["type"] = names[0] if len(names) == 1 else names
        if not nullable and name not in record.get("required", ()):
            record.setdefault("required", []).append(name)

    def _type_names(self, record: JsonObject, name: str) -> list[str]:
        names = self.field(record, name).get("type")
        if names is None:
            raise Uneditable(ELSEWHERE)
        return names if isinstance(names, list) else [names]

    def _node(self, field: Field) -> JsonObject:
        node = self._typed(field.type)
        if field.nullable and "type" in node:
            node["type"] = [node["type"], "null"]
        return node | annotations_of(field)

    def _typed(self, type_: Type) -> JsonObject:
        match type_:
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
            case types.Record(fields):
                return {"type": "object", "properties": {each.name: self._node(each) for each in fields}}
            case types.Json():
                return {}
            case _:
                raise Uneditable(f"JSON Schema has no {describe(type_)}")

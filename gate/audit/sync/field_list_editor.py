"""Edits the fields of a parsed field list."""

from typing import Any

from gate.audit.field_lists import field_node, type_node
from registry.formats.editor import HAS_PARTS, Editor, JsonObject, Uneditable
from registry.model.types import Field, Type


class FieldListEditor(Editor):
    members = "fields"

    def field(self, record: Any, name: str) -> JsonObject:
        if isinstance(short := record.get("fields", {}).get(name), str):
            record["fields"][name] = {"type": short}
        return super().field(record, name)

    def add(self, record: JsonObject, field: Field) -> None:
        record["fields"][field.name] = field_node(field)

    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        if self.field(record, name).keys() & {"fields", "items"}:
            raise Uneditable(HAS_PARTS)
        self.field(record, name).update(type_node(type_))

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        self.field(record, name)["nullable"] = nullable

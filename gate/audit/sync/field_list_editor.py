"""Edits the fields of a parsed field list."""

from typing import Any

from gate.audit.field_lists import field_node, type_node
from registry.formats.editor import HAS_PARTS, Editor, JsonObject, Uneditable, reordered
from registry.formats.sql_types import UNBOUNDED_NUMERICS, parse_type
from registry.model.types import Field, List, Map, Type


class FieldListEditor(Editor):
    members = "fields"

    def nearest(self, type_: Type | None) -> tuple[Type, ...]:
        """A map's values have only a type's name, so a record among them is written as `json`."""
        return (parse_type(type_node(type_)["type"], UNBOUNDED_NUMERICS),) if isinstance(type_, Map) else ()

    def field(self, record: Any, name: str) -> JsonObject:
        if isinstance(short := record.get("fields", {}).get(name), str):
            record["fields"][name] = {"type": short}
        return super().field(record, name)

    def add(self, record: JsonObject, field: Field) -> None:
        record["fields"][field.name] = field_node(field)

    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        node = self.field(record, name)
        while isinstance(type_, List) and (item := self._item(node)):
            node, type_ = item, type_.item.type
        if node.keys() & {"fields", "items"}:
            raise Uneditable(HAS_PARTS)
        node.update(type_node(type_))

    def set_enum(self, record: JsonObject, name: str, values: list[str]) -> None:
        node = self._innermost(self.field(record, name))
        node["enum"] = reordered(node["enum"], values)

    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None:
        self.field(record, name)["nullable"] = nullable

    def _item(self, node: JsonObject) -> JsonObject | None:
        if isinstance(short := node.get("items"), str):
            node["items"] = {"type": short}
        return node.get("items")

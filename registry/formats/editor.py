"""The interface for editing one field of a parsed schema document, in place."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from registry.model.types import Field, List, Map, Type

JsonObject: TypeAlias = dict[str, Any]

ELSEWHERE = "the field is defined through a reference or a combination of schemas"
HAS_PARTS = "a new type would replace what the contract says of its parts"


class Uneditable(Exception):
    """An edit must be made by a person. The message says why."""


class Editor(ABC):
    """Edits a schema document. Methods take a field as the record that holds it, and its name."""

    members: ClassVar[str]

    def nearest(self, type_: Type | None) -> tuple[Type, ...]:
        """Return the types that stand for one that the format cannot name. The first is written for it.

        None is a column's type that Driftgate does not know.
        """
        return ()

    def record(self, document: Any, names: Sequence[str]) -> JsonObject:
        """Return the record that the names lead to, through any lists and maps on the way."""
        node = document
        for name in names:
            node = self._innermost(self.field(node, name))
        if not isinstance(node, dict) or self.members not in node:
            raise Uneditable(ELSEWHERE)
        return node

    def field(self, record: Any, name: str) -> JsonObject:
        found = record.get(self.members, {}).get(name) if isinstance(record, dict) else None
        if not isinstance(found, dict) or "$ref" in found:
            raise Uneditable(ELSEWHERE)
        return found

    def drop(self, record: JsonObject, name: str) -> None:
        if record[self.members].pop(name, None) is None:
            raise Uneditable(ELSEWHERE)

    @abstractmethod
    def add(self, record: JsonObject, field: Field) -> None: ...

    @abstractmethod
    def retype(self, record: JsonObject, name: str, type_: Type) -> None:
        """Give a field another type. Of a list or a map that stays one, only the items are edited."""

    @abstractmethod
    def set_enum(self, record: JsonObject, name: str, values: list[str]) -> None:
        """Replace the values that a field, or its items, may have."""

    @abstractmethod
    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None: ...

    def _innermost(self, field: JsonObject) -> Any:
        """Return the node that describes a field's values, inside any lists and maps."""
        while item := self._item(field):
            field = item
        return field

    @abstractmethod
    def _item(self, node: JsonObject) -> JsonObject | None:
        """Return the node that describes a list's items or a map's values, if it is written out."""


def item_of(type_: Type) -> Field | None:
    return type_.item if isinstance(type_, List) else type_.value if isinstance(type_, Map) else None


def enum_values(field: Field) -> list[Any] | None:
    return None if field.enum is None else [json.loads(each) for each in sorted(field.enum)]


def annotations_of(field: Field) -> JsonObject:
    return {key: text for key, text in (("unit", field.unit), ("meaning", field.meaning)) if text}


def reordered(old: list[Any], values: list[str]) -> list[Any]:
    """Return an enum's new values, with those that it had, and a null, in their old order."""
    return [each for each in old if each is None or each in values] + [v for v in values if v not in old]

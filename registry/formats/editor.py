"""The interface for editing one field of a parsed schema document, in place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from registry.model.types import Field, Type

JsonObject: TypeAlias = dict[str, Any]

ELSEWHERE = "the field is defined through a reference or a combination of schemas"
HAS_PARTS = "a new type would replace what the contract says of its parts"


class Uneditable(Exception):
    """An edit must be made by a person. The message says why."""


class Editor(ABC):
    """Edits a schema document. Methods take a field as the record that holds it, and its name."""

    members: ClassVar[str]

    def record(self, document: Any, names: Sequence[str]) -> JsonObject:
        node = document
        for name in names:
            node = self._inside(self.field(node, name))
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
    def retype(self, record: JsonObject, name: str, type_: Type) -> None: ...

    @abstractmethod
    def set_nullable(self, record: JsonObject, name: str, nullable: bool) -> None: ...

    def _inside(self, field: JsonObject) -> Any:
        return field


def annotations_of(field: Field) -> JsonObject:
    return {key: text for key, text in (("unit", field.unit), ("meaning", field.meaning)) if text}

"""Turns an object of an ODCS contract into a schema that a registry can hold."""

import json
import re
from itertools import count
from typing import Any

from registry.errors import SchemaError
from registry.formats.avro.editor import NAME, AvroEditor
from registry.formats.editor import Uneditable, annotations_of, enum_values
from registry.formats.json_schema.editor import JsonSchemaEditor
from registry.formats.limits import fault
from registry.formats.odcs.document import Node, OdcsObject
from registry.formats.odcs.reader import read_odcs
from registry.formats.odcs.rules import is_personal
from registry.formats.source import SchemaSource
from registry.model import paths, types
from registry.model.schema import children
from registry.model.types import Field


def registry_source(chosen: OdcsObject) -> SchemaSource:
    """Return the object as Avro if a server of the contract has that `format`, and else as JSON Schema."""
    root, formats = read_odcs(chosen).root, chosen.servers("format")
    if "avro" in formats:
        return SchemaSource(
            "AVRO", json.dumps(_Avro(chosen.name).type_of(root, paths.ROOT), ensure_ascii=False)
        )
    if "protobuf" in formats:
        raise SchemaError(
            "its messages are Protobuf, and it has no field numbers. Register the `.proto` file."
        )
    top = {"$schema": "http://json-schema.org/draft-07/schema#", "title": chosen.name}
    return SchemaSource("JSON", json.dumps(top | _json_schema(root, paths.ROOT), ensure_ascii=False))


def _notes(field: Field) -> Node:
    notes = {"deprecated": field.deprecated, "confluent:tags": ["PII"] * is_personal(field)}
    default = {} if field.default is None else {"default": json.loads(field.default)}
    return annotations_of(field) | default | {key: value for key, value in notes.items() if value}


def _unregistrable(path: str, error: Uneditable) -> SchemaError:
    return fault(path, f"{error}. Register the producer's own schema.")


def _json_schema(field: Field, path: str) -> Node:
    inner = [_json_schema(each, its_path) for its_path, each in children(field, path)]
    node: Node
    match field.type:
        case types.Record(fields):
            node = {"type": "object", "properties": dict(zip((f.name for f in fields), inner, strict=True))}
            node["required"] = [each.name for each in fields if each.required]
        case types.List():
            node = {"type": "array", "items": inner[0]}
        case types.Map():
            node = {"type": "object", "additionalProperties": inner[0]}
        case types.Union():
            node = {"anyOf": inner + [{"type": "null"}] * field.nullable}
        case _:
            try:
                node = JsonSchemaEditor().type_node(field.type)
            except Uneditable as error:
                raise _unregistrable(path, error) from None
    for keyword, text in field.constraints:
        value = json.loads(text)
        if keyword == "required" or not isinstance(value, list):
            node[keyword] = [*node.get(keyword, ()), *value] if keyword == "required" else value
        else:
            node.setdefault("allOf", []).extend({keyword: each} for each in value)
    if (values := enum_values(field)) is not None:
        node["enum"] = values + [None] * field.nullable
    if field.nullable and "type" in node:
        node["type"] = [node["type"], "null"]
    return node | _notes(field)


class _Avro:
    """Writes Avro types. Each named one is called after the object and its path."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._taken: set[str] = set()

    def type_of(self, field: Field, path: str) -> Any:
        type_ = self._present(field, path)
        branches = type_ if isinstance(type_, list) else [type_]
        if not field.nullable:
            return type_
        # A default must be of a union's first type.
        return ["null", *branches] if field.default in (None, "null") else [*branches, "null"]

    def _present(self, field: Field, path: str) -> Any:
        inner = children(field, path)
        symbols = enum_values(field) if isinstance(field.type, types.String) else None
        match field.type:
            case types.Record():
                name = self._free_name(path)
                record = {"type": "record", "name": name, "fields": [self._member(*each) for each in inner]}
                return record | (annotations_of(field) if path == paths.ROOT else {})
            case types.List(each) | types.Map(each):
                kind, key = ("array", "items") if isinstance(field.type, types.List) else ("map", "values")
                return {"type": kind, key: self.type_of(each, inner[0][0])} | annotations_of(each)
            case types.Union(branches):
                return [self._present(each, path) for each in branches]
            case types.String() if symbols and all(NAME.fullmatch(str(each)) for each in symbols):
                return {"type": "enum", "name": self._free_name(path), "symbols": symbols}
        try:
            return AvroEditor().type_node(field.type, "")
        except Uneditable as error:
            raise _unregistrable(path, error) from None

    def _member(self, path: str, field: Field) -> Node:
        default = {"default": None} if field.nullable and not field.required else {}
        return {"name": field.name, "type": self.type_of(field, path)} | default | _notes(field)

    def _free_name(self, path: str) -> str:
        stem = re.sub(r"\W+|^(?=\d)", "_", f"{self._name}_{path}".rstrip("_[]{}"), flags=re.ASCII)
        name = next(each for n in count() if (each := f"{stem}{n or ''}") not in self._taken)
        self._taken.add(name)
        return name

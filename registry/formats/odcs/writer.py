"""Writes a schema as an object of an ODCS contract, which reads back as the same schema."""

import json
from typing import Any

import msgspec
from msgspec.structs import replace

from registry.formats.odcs import rules
from registry.formats.odcs.document import Node
from registry.formats.odcs.elements import EXTENSION, Extension
from registry.formats.odcs.types import NUMBER_FORMATS, STRING_FORMATS
from registry.model import paths, types
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import Field, Record, Type, describe

API_VERSION = "v3.2.0"

_PHYSICAL: dict[Type, str] = {
    types.Integer(8): "tinyint",
    types.Integer(16): "smallint",
    types.INT32: "int",
    types.INT64: "bigint",
    types.FLOAT32: "real",
    types.FLOAT64: "double",
}
_LOGICAL: dict[type[Type], str] = {
    types.Boolean: "boolean",
    types.Binary: "string",
    types.Date: "date",
    types.Time: "time",
    types.Timestamp: "timestamp",
    types.Map: "map",
}


def write_contract(id_: str, version: str, objects: list[Node]) -> Node:
    about = {"id": id_, "name": id_, "version": version, "status": "active"}
    return {"apiVersion": API_VERSION, "kind": "DataContract", **about, "schema": objects}


def write_object(name: str, schema: Schema, topic: str) -> Node:
    node: Node = {"name": name, "physicalName": topic, "logicalType": "object", "physicalType": "topic"}
    root, partial = schema.root, not schema.complete
    key = json.loads(dict(root.odcs).get(rules.PRIMARY_KEY, "[]"))
    root = replace(root, odcs=tuple(each for each in root.odcs if each[0] != rules.PRIMARY_KEY))
    writer = _Writer(key)
    if not isinstance(root.type, Record):
        return node | _custom(
            Field("", root.type), Extension(root=writer.node(root, paths.ROOT), partial=partial)
        )
    # An object has none of a property's keys for values, so all that it says of them is in the extension.
    extension = replace(_extension(root, writer, paths.ROOT), partial=partial, nullable=root.nullable or None)
    return node | _custom(root, extension) | writer.parts(root.type, paths.ROOT)


class _Writer:
    def __init__(self, key: list[str]) -> None:
        self._key = key

    def node(self, field: Field, path: str, *, is_member: bool = False) -> Node:
        node: Node = {"name": field.name} if is_member or field.name else {}
        node |= _typed(field.type)
        extension = _extension(field, self, path)
        required = field.required and not field.nullable
        node["required"] = required
        if field.nullable == required:
            extension.nullable = field.nullable
        if field.required != (required or not is_member):
            extension.required = field.required
        if is_member and path in self._key:
            node |= {"primaryKey": True, "primaryKeyPosition": self._key.index(path) + 1}
            self._key[self._key.index(path)] = paths.ROOT  # A union's other branches have the same paths.
        if options := node.pop("logicalTypeOptions", {}) | _moved_options(field.type, extension.constraints):
            node["logicalTypeOptions"] = options
        if extension.enum and not any(isinstance(each, dict | list | None) for each in extension.enum):
            node["enum"], extension.enum = [{"value": each} for each in extension.enum], None
        for keyword, value in list(extension.odcs):
            if keyword in (rules.CLASSIFICATION, "unique") and keyword not in node:
                node[keyword] = value
                extension.odcs.remove((keyword, value))
        return node | _custom(field, extension) | self.parts(field.type, path)

    def parts(self, type_: Type, path: str) -> Node:
        match type_:
            case Record(fields):
                members = [self.node(each, paths.child(path, each.name), is_member=True) for each in fields]
                return {"properties": members}
            case types.List(item):
                return {"items": self.node(item, paths.child(path, Inside.ITEMS))}
            case types.Map(value):
                values = self.node(value, paths.child(path, Inside.VALUES))
                return {"map": {"key": {"logicalType": "string"}, "value": values}}
            case _:
                return {}


def _typed(type_: Type) -> Node:
    # The standard's JSON Schema refuses a property without a logical type, and has none for "any value".
    node: Node = {"logicalType": _LOGICAL.get(type(type_)) or rules.json_type(type_) or "object"}
    match type_:
        case Record() | types.List() | types.Map():
            return node
        case types.Union() | types.Recursion():
            return node | {"physicalType": "json"}
        case types.Timestamp(_, zoned):
            node["logicalTypeOptions"] = {"timezone": zoned}
        case types.String(int(longest)):
            return node | {"physicalType": "string", "logicalTypeOptions": {"maxLength": longest}}
    return node | {"physicalType": _PHYSICAL.get(type_) or describe(type_)}


def _extension(field: Field, writer: _Writer, path: str) -> Extension:
    """Return an extension that says all but a field's type and presence. The caller moves what it can."""
    type_ = field.type
    return Extension(
        default=msgspec.UNSET if field.default is None else json.loads(field.default),
        aliases=field.aliases,
        enum=None if field.enum is None else [json.loads(each) for each in sorted(field.enum)],
        constraints=dict(_values(field.constraints)),
        open=isinstance(type_, Record) and type_.open,
        retired=type_.retired if isinstance(type_, Record) else (),
        unjudged=_values(field.unjudged),
        odcs=_values(field.odcs),
        branches=[writer.node(each, path) for each in type_.branches]
        if isinstance(type_, types.Union)
        else None,
        recursion=type_.levels if isinstance(type_, types.Recursion) else None,
        encoded=writer.node(Field("", field.encoded), path) if field.encoded else None,
        number=field.number,
        encoding=field.encoding,
    )


def _values(keywords: tuple[tuple[str, str], ...]) -> list[tuple[str, Any]]:
    return [(keyword, json.loads(text)) for keyword, text in keywords]


def _moved_options(type_: Type, constraints: Node) -> Node:
    """Take from the constraints those that the standard has an option for."""

    def is_option(keyword: str, value: Any) -> bool:
        if isinstance(value, list):
            return keyword == "required"
        return keyword != "format" or value not in (*STRING_FORMATS, *NUMBER_FORMATS)

    names = () if isinstance(type_, types.Map) else rules.OPTIONS.get(rules.json_type(type_) or "", ())
    return {
        key: constraints.pop(key) for key in names if key in constraints and is_option(key, constraints[key])
    }


def _custom(field: Field, extension: Extension) -> Node:
    stated = {
        "unit": field.unit,
        "meaning": field.meaning,
        EXTENSION: json.loads(msgspec.json.encode(extension)),
    }
    node = {
        "description": field.meaning,
        "deprecated": field.deprecated,
        "customProperties": [{"property": name, "value": value} for name, value in stated.items() if value],
    }
    return {key: value for key, value in node.items() if value}

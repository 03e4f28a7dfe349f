"""Reads one object of an ODCS contract into the common model."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.json_schema.keywords import check_keywords
from registry.formats.limits import Budget, check_branches, fault
from registry.formats.odcs import rules
from registry.formats.odcs.document import Node, OdcsObject
from registry.formats.odcs.elements import (
    Element,
    Extension,
    name_of,
    parse_element,
    parse_extension,
    unknown_keys,
)
from registry.formats.odcs.types import resolve_type, type_syntax
from registry.formats.sql_types import CONTRACTS, TypeSyntax
from registry.formats.values import annotated, canonical_json, literal, shown
from registry.model import paths, types
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import Field, Record, String, Type

_CONSTRAINTS = frozenset(key for keys in rules.OPTIONS.values() for key in keys)


def read_odcs(chosen: OdcsObject, syntax: TypeSyntax = CONTRACTS) -> Schema:
    reader = _Reader(type_syntax(chosen, syntax))
    extension = parse_extension(parse_element(chosen.node, paths.ROOT), paths.ROOT)
    if extension.root is None and chosen.node.get("properties") is None:
        raise SchemaError(f"the object `{chosen.name}` has no `properties`. List its fields there.")
    as_property = chosen.node | {"logicalType": "object", "physicalType": None, "required": True}
    root = reader.field(as_property if extension.root is None else extension.root, paths.ROOT)
    if key := [path for _, path in sorted(reader.key, key=lambda part: part[0])]:
        root = replace(root, odcs=tuple(sorted((*root.odcs, (rules.PRIMARY_KEY, canonical_json(key))))))
    return Schema(root, chosen.version, not extension.partial, sql_types=True, is_odcs=True)


def has_physical_types(chosen: OdcsObject) -> bool:
    return any(each.get("physicalType") for each in chosen.node.get("properties") or ())


class _Reader:
    """`key` collects the position and the path of each part of the primary key."""

    def __init__(self, syntax: TypeSyntax) -> None:
        self._syntax = syntax
        self._budget = Budget()
        self._records = 0
        self.key: list[tuple[int, str]] = []

    def field(self, node: Node, path: str, *, is_member: bool = False) -> Field:
        """Return a nameless field. In ODCS, a `required` one is never null, and a record always has it."""
        element = parse_element(node, path)
        extension = parse_extension(element, path)
        type_, unread = resolve_type(element, self._syntax, path)
        with self._budget.nested(path) if self._has_parts(element, extension) else nullcontext():
            type_ = self._with_parts(type_, element, extension, path)
        constraints, options = rules.split_options(element, type_, path)
        if isinstance(type_, String) and "maxLength" in constraints:
            longest = int(constraints.pop("maxLength"))
            type_ = String(longest if type_.max_length is None else min(longest, type_.max_length))
        if rules.json_type(type_) == "object":
            type_ = _with_required(type_, element.logical_type_options.get("required") or [], constraints)
        if element.primary_key:
            self.key.append((element.primary_key_position, path))
        required = element.primary_key if element.required is None else element.required
        enum = rules.allowed_values(element, path)
        unread_keys = [(key, node[key]) for key in (*unread, *unknown_keys(node))]
        unread_values = [*_spelled(unread_keys), *options.items(), *_map_key(element)]
        field = Field(
            "",
            type_,
            required=required or not is_member,
            nullable=not required,
            enum=None if enum is None else frozenset(literal(v, type_) for v in enum if v is not None),
            constraints=tuple(sorted(constraints.items())),
            deprecated=element.deprecated,
            odcs=rules.keywords([*rules.other_rules(element, enum), *unread_values, *extension.odcs]),
        )
        field = annotated(field, element.custom | {"deprecated": None}, path)
        return self._budget.count(path, self._extended(field, extension, path))

    def _has_parts(self, element: Element, extension: Extension) -> bool:
        parts = (element.properties, element.items, element.map, extension.branches)
        return any(each is not None for each in parts)

    def _with_parts(self, type_: Type, element: Element, extension: Extension, path: str) -> Type:
        if extension.recursion:
            if extension.recursion > self._records:
                raise fault(path, "`recursion` names more objects than there are around the property.")
            return types.Recursion(extension.recursion)
        if extension.branches:
            check_branches(path, len(extension.branches))
            return types.Union(
                tuple(replace(self.field(b, path), name=name_of(b)) for b in extension.branches)
            )
        if element.items is not None:
            _check_holds(type_, types.List, "items", path)
            return types.List(self.field(element.items, paths.child(path, Inside.ITEMS)))
        if element.map is not None:
            _check_holds(type_, types.Map, "map", path)
            return types.Map(self.field(element.map.value, paths.child(path, Inside.VALUES)))
        if element.properties and isinstance(type_, types.List):  # An array of objects, without `items`.
            item = self._record(element.properties, paths.child(path, Inside.ITEMS))
            return types.List(Field("", item, nullable=True))
        if element.properties or (element.properties == [] and isinstance(type_, Record)):
            _check_holds(type_, Record, "properties", path)
            record = self._record(element.properties, path)
            retired = tuple(sorted(extension.retired, key=lambda each: each.first))
            return replace(record, open=extension.open, retired=retired)
        return type_

    def _record(self, properties: list[Node], parent: str) -> Record:
        fields: dict[str, Field] = {}
        self._records += 1
        for at, node in enumerate(properties, start=1):
            if node.get("name") is None:
                raise fault(parent, f"property number {at} has no `name`.")
            if node.get("semanticType") == "measure":  # An aggregate, which no record has.
                continue
            if (name := name_of(node)) in fields:
                raise fault(parent, f"two properties are named {shown(name)}. Keep one.")
            fields[name] = replace(self.field(node, paths.child(parent, name), is_member=True), name=name)
        self._records -= 1
        return Record(tuple(fields.values()))

    def _extended(self, field: Field, extension: Extension, path: str) -> Field:
        if extension == Extension():
            return field
        with self._budget.nested(path) if extension.encoded else nullcontext():
            encoded = self.field(extension.encoded, path).type if extension.encoded else None
        return replace(
            field,
            required=field.required if extension.required is None else extension.required,
            nullable=field.nullable if extension.nullable is None else extension.nullable,
            enum=field.enum if extension.enum is None else frozenset(map(canonical_json, extension.enum)),
            default=None if extension.default is UNSET else canonical_json(extension.default),
            aliases=extension.aliases,
            constraints=tuple(
                sorted((dict(field.constraints) | _checked(extension.constraints, path)).items())
            ),
            unjudged=rules.keywords(extension.unjudged),
            encoded=encoded,
            number=extension.number,
            encoding=extension.encoding,
        )


def _check_holds(type_: Type, container: type[Type], key: str, path: str) -> None:
    if not isinstance(type_, container | types.Json):
        wanted = {"items": "array", "map": "map", "properties": "object"}[key]
        raise fault(path, f"`{key}` belongs to the `logicalType` {wanted}.")


def _with_required(type_: Type, names: list[str], constraints: dict[str, str]) -> Type:
    """Apply an object's option `required`. A name that is none of its properties becomes a constraint."""
    fields, wanted = type_.fields if isinstance(type_, Record) else (), set(names)
    if unlisted := sorted(wanted - {each.name for each in fields}):
        constraints["required"] = canonical_json(unlisted)
    marked = tuple(replace(each, required=True) if each.name in wanted else each for each in fields)
    return replace(type_, fields=marked) if isinstance(type_, Record) else type_


def _spelled(values: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for key, value in values:
        yield (
            key,
            " ".join(value.lower().split()) if key.endswith("Type") and isinstance(value, str) else value,
        )


def _map_key(element: Element) -> Iterator[tuple[str, Any]]:
    """Yield the type of a map's keys, unless they are plain text."""
    key = element.map.key if element.map else {}
    if key.get("logicalType", "string") != "string" or key.keys() & {"enum", "logicalTypeOptions"}:
        yield "key", {name: value for name, value in key.items() if name != "description"}


def _checked(constraints: Node, path: str) -> dict[str, str]:
    """Check an extension's constraints. A list is several patterns or factors, all of which apply."""
    for keyword, value in constraints.items():
        if keyword not in _CONSTRAINTS and (keyword, value) != ("additionalProperties", False):
            raise fault(path, f"the constraint {shown(keyword)} is not known.")
        is_several = isinstance(value, list) and keyword in ("pattern", "format", "multipleOf")
        for each in value if is_several else [value]:
            check_keywords({keyword: each}, path)
        if keyword.startswith("exclusive") and isinstance(value, bool):
            raise fault(path, f"`{keyword}` must be a number.")
    return {keyword: canonical_json(value) for keyword, value in constraints.items()}

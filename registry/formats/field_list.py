"""Reads field lists: Driftgate's own short way to write a contract."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.json_schema.keywords import check_keywords, constraints_of
from registry.formats.limits import Budget, fault
from registry.formats.sql_types import CONTRACTS, TypeSyntax, parse_type
from registry.formats.values import annotated, check_aliases, literal, shown
from registry.model import paths
from registry.model.paths import Inside
from registry.model.schema import Schema, walk
from registry.model.types import Field, Integer, Json, List, Map, Null, Record, Type
from registry.wording import suggestion

_DOCS = ("description", "doc", "title", "comment", "owner", "tags", "example", "examples")
_TOP_KEYS = ("schema_id", "version", "parent_version", "completeness", "fields")
_RULES = ("minimum", "maximum", "pattern", "format")
_FIELD_KEYS = (
    *("type", "required", "nullable", "enum", "default", "aliases", "deprecated", "unit", "meaning"),
    *("fields", "items", *_RULES),
)
_TEXT_KEYS = {"meaning", "unit", *_DOCS}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Lineage(NamedTuple):
    """What a field list says of its identity. Only the `version` is part of its `Schema`."""

    schema_id: str
    version: str
    parent_version: str | None


def read_lineage(document: Mapping[str, Any]) -> Lineage:
    """Read the identity of a valid field list."""
    schema_id, version = (str(document[key]).strip() for key in ("schema_id", "version"))
    parent = document.get("parent_version")
    return Lineage(schema_id, version, None if parent is None else str(parent).strip())


def is_field_list(document: Any) -> bool:
    return isinstance(document, dict) and (
        "schema_id" in document or ("type" not in document and isinstance(document.get("fields"), dict))
    )


def read_field_list(document: Any, syntax: TypeSyntax = CONTRACTS) -> Schema:
    if not isinstance(document, dict):
        raise SchemaError("a field list is a mapping with `schema_id`, `version` and `fields`.")
    _check_keys(document, _TOP_KEYS, paths.ROOT)
    for key in ("schema_id", "version"):
        if type(document.get(key)) not in (str, int, float) or not str(document[key]).strip():
            raise SchemaError(f"a field list needs a `{key}`. Add one at the top level.")
    completeness = str(document.get("completeness", "complete"))
    if completeness.strip().lower() not in ("complete", "partial"):
        raise SchemaError(f"`completeness` must be complete or partial, not {shown(completeness)}.")
    root = Field("", _record(document.get("fields"), paths.ROOT, Budget(), syntax))
    complete = completeness.strip().lower() == "complete"
    return Schema(root, str(document["version"]).strip(), complete, sql_types=True)


def _check_keys(node: Mapping[str, Any], known: tuple[str, ...], path: str) -> None:
    """Refuse unknown keys, because a misspelt `unit` or `completeness` would silently switch a check off."""
    for key in node:
        if key not in known and key not in _DOCS and not key.startswith("x-"):
            advice = suggestion(key, known) or " Start a key of your own with `x-`."
            if node[key] is None and node.keys() & _TEXT_KEYS:
                advice += " Inside { }, put quotes around text with a comma."
            raise fault(path, f"the key {shown(key)} is not known.{advice}")


def _record(fields: Any, parent: str, budget: Budget, syntax: TypeSyntax) -> Record:
    if not isinstance(fields, dict):
        raise fault(parent, "`fields` must map each name to its settings, such as `price: {type: number}`.")
    with budget.nested(parent):
        members = [
            _field(name, node, paths.child(parent, name), budget, syntax) for name, node in fields.items()
        ]
    return Record(tuple(members))


def _field(name: str, node: Any, path: str, budget: Budget, syntax: TypeSyntax) -> Field:
    node = {"type": node} if isinstance(node, str) else node
    if not isinstance(node, dict):
        raise fault(path, f"write a type, or settings such as {{type: string}}, not {shown(node)}.")
    if (text := str(node.get("type"))).count("(") > text.count(")"):
        raise fault(path, f"{shown(text)} is cut short. Inside {{ }}, put quotes around a type with a comma.")
    _check_keys(node, _FIELD_KEYS, path)
    check_aliases(node, path)
    type_ = _type(node, path, budget, syntax)
    field = Field(
        name,
        type_,
        required=_flag(node, "required", True, path),
        nullable=_flag(node, "nullable", isinstance(type_, Null), path),
        enum=_enum(node.get("enum"), type_, path),
        default=literal(node["default"], type_) if "default" in node else None,
        aliases=tuple(node.get("aliases", ())),
        constraints=_constraints(node, type_, path),
    )
    field = replace(annotated(field, node, path), deprecated=_flag(node, "deprecated", False, path))
    return budget.count(path, field)


def _type(node: Mapping[str, Any], path: str, budget: Budget, syntax: TypeSyntax) -> Type:
    text = node.get("type", "object" if "fields" in node else "array" if "items" in node else None)
    if not isinstance(text, str):
        hint = " To allow null, add `nullable: true`." if isinstance(text, list) else ""
        raise fault(path, f"the field needs one `type`, such as string or bigint.{hint}")
    try:
        type_ = parse_type(text, syntax)
    except SchemaError as error:
        raise fault(path, str(error)) from None
    if isinstance(type_, List | Map):
        budget.spend(steps=sum(1 for _ in walk(Field("", type_))))
    if "fields" in node and not isinstance(type_, Record):
        raise fault(path, "`fields` belongs to the type `object`.")
    if "items" in node and not (isinstance(type_, List) and isinstance(type_.item.type, Json)):
        raise fault(path, "`items` belongs to the type `array`.")
    if "items" in node:
        with budget.nested(path):
            return List(_field("", node["items"], paths.child(path, Inside.ITEMS), budget, syntax))
    return _record(node["fields"], path, budget, syntax) if "fields" in node else type_


def _flag(node: Mapping[str, Any], key: str, default: bool, path: str) -> bool:
    flag = _FLAGS.get(str(node.get(key, default)).lower())
    if flag is None:
        raise fault(path, f"`{key}` must be true or false, not {shown(node[key])}.")
    return flag


def _enum(values: Any, type_: Type, path: str) -> frozenset[str] | None:
    if values is None:
        return None
    if not isinstance(values, list):
        raise fault(path, f"`enum` must be a list, not {shown(values)}.")
    return frozenset(literal(value, type_) for value in values if value is not None)


def _constraints(node: Mapping[str, Any], type_: Type, path: str) -> tuple[tuple[str, str], ...]:
    rules = {key: node[key] for key in _RULES if key in node}
    if not rules:
        return ()
    check_keywords(rules, path)
    numbers = constraints_of([rules], "integer" if isinstance(type_, Integer) else "number")
    return tuple(sorted((numbers | constraints_of([rules], "string")).items()))

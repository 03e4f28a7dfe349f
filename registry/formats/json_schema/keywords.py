"""Checks the form of JSON Schema's keywords, and converts keywords to the model's constraints."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from registry.formats.limits import fault
from registry.formats.values import canonical_json, is_integer, is_names, shown
from registry.wording import suggestion_or_list

TYPES = ("boolean", "integer", "number", "string", "array", "object", "null")
ANNOTATIONS = ("unit", "x-unit", "meaning", "x-meaning", "deprecated", "default", "aliases", "x-aliases")

# Keywords that restrict values in ways that the diff cannot compare, by the type they apply to.
UNJUDGED = {
    "any": ("not", "if", "then", "else", "$dynamicRef", "$recursiveRef"),
    "string": ("contentEncoding", "contentMediaType", "contentSchema"),
    "array": ("prefixItems", "additionalItems", "unevaluatedItems", "contains", "minContains", "maxContains"),
    "object": (
        "patternProperties",
        "propertyNames",
        "unevaluatedProperties",
        "dependencies",
        "dependentRequired",
        "dependentSchemas",
    ),
}

_SIZES = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_ONE_SCHEMA = (
    *("not", "if", "then", "else", "contains", "contentSchema", "propertyNames"),
    *("additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"),
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "dependencies")


def _is_number(value: Any) -> bool:
    return is_integer(value) or (isinstance(value, float) and math.isfinite(value))


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value == int(value)


def _shape(keywords: Sequence[str], wanted: str, test: Callable[[Any], bool]) -> dict[str, Any]:
    return dict.fromkeys(keywords, (wanted, test))


_SHAPES = {
    **_shape(_ONE_SCHEMA, "a schema", lambda value: isinstance(value, dict | bool)),
    **_shape(_SCHEMA_LISTS, "a list of schemas", lambda value: isinstance(value, list) and bool(value)),
    **_shape((*_SCHEMA_MAPS, "$defs", "definitions"), "an object", lambda value: isinstance(value, dict)),
    **_shape(["items"], "a schema", lambda value: isinstance(value, dict | bool | list)),
    **_shape(["$ref", "$id", "$schema", "pattern", "format"], "text", lambda value: isinstance(value, str)),
    **_shape(["required"], "a list of property names, beside `properties`", is_names),
    **_shape(["aliases", "x-aliases"], "a list of names", is_names),
    **_shape(["enum"], "a list", lambda value: isinstance(value, list)),
    **_shape(["uniqueItems"], "true or false", lambda value: isinstance(value, bool)),
    **_shape(["minimum", "maximum"], "a number", _is_number),
    **_shape(
        ["exclusiveMinimum", "exclusiveMaximum"], "a number", lambda v: _is_number(v) or type(v) is bool
    ),
    **_shape(["multipleOf"], "a number above 0", lambda value: _is_number(value) and value > 0),
    **_shape([keyword for pair in _SIZES.values() for keyword in pair], "a whole number from 0", _is_count),
}

SIGNIFICANT = frozenset(
    {"type", "const", *ANNOTATIONS, *_SHAPES, *(keyword for group in UNJUDGED.values() for keyword in group)}
    - {"$id", "$schema", "$defs", "definitions"}
)


def check_keywords(schema: Any, path: str) -> None:
    """Refuse a subschema whose own keywords are malformed."""
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        raise fault(path, f'{shown(schema)} is not a schema. Write an object, such as {{"type": "string"}}.')
    for keyword, value in schema.items():
        if keyword in _SHAPES and not _SHAPES[keyword][1](value):
            raise fault(path, f"`{keyword}` must be {_SHAPES[keyword][0]}, not {shown(value)}.")
    for name in declared_types(schema):
        if name is None:
            raise fault(path, 'the type "null" needs its quotes.')
        if name not in TYPES:
            advice = suggestion_or_list(str(name), TYPES)
            raise fault(path, f"{shown(name)} is not a JSON Schema type.{advice}")


def declared_types(schema: Mapping[str, Any]) -> Sequence[Any]:
    declared = schema.get("type", TYPES)
    return declared if isinstance(declared, list | tuple) and declared else [declared]


def subschemas(keyword: str, value: Any, edit: Callable[[Any], Any]) -> Any:
    """Return a keyword's value with `edit` applied to each schema in it, or the value if it has no schema."""
    if keyword in _SCHEMA_MAPS:
        return {name: sorted(inner) if is_names(inner) else edit(inner) for name, inner in value.items()}
    if keyword in (*_SCHEMA_LISTS, "items") and isinstance(value, list):
        return [edit(inner) for inner in value]
    return edit(value) if keyword in (*_ONE_SCHEMA, "items") else value


def constraints_of(schemas: Sequence[Mapping[str, Any]], json_type: str) -> dict[str, str]:
    """Return the constraints that the schemas together put on one JSON type, each in canonical form."""
    found: dict[str, Any] = {}
    if json_type in _SIZES:
        least, most = _SIZES[json_type]
        found[least] = max(stated(schemas, least), default=0) or None
        found[most] = min(stated(schemas, most), default=None)
    if json_type in ("integer", "number"):
        found |= _bound(schemas, "minimum", 1, json_type) | _bound(schemas, "maximum", -1, json_type)
        found["multipleOf"] = _all_of(schemas, "multipleOf")
    if json_type == "string":
        found |= {keyword: _all_of(schemas, keyword) for keyword in ("pattern", "format")}
    if json_type == "array":
        found["uniqueItems"] = any(stated(schemas, "uniqueItems")) or None
    return {keyword: canonical_json(value) for keyword, value in found.items() if value is not None}


def stated(schemas: Sequence[Mapping[str, Any]], keyword: str) -> list[Any]:
    return [schema[keyword] for schema in schemas if keyword in schema]


def _all_of(schemas: Sequence[Mapping[str, Any]], keyword: str) -> Any:
    values = sorted(set(stated(schemas, keyword)))
    return values[0] if len(values) == 1 else values or None


def _bound(schemas: Sequence[Mapping[str, Any]], keyword: str, sign: int, json_type: str) -> dict[str, Any]:
    """Return the tightest minimum or maximum. A `sign` of -1 turns an upper bound into a lower one."""
    exclusive = f"exclusive{keyword.title()}"
    bounds = [(sign * each[keyword], each.get(exclusive) is True) for each in schemas if keyword in each]
    bounds += [(sign * value, True) for value in stated(schemas, exclusive) if not isinstance(value, bool)]
    if not bounds:
        return {}
    value, excluded = max(bounds)
    if json_type == "integer":
        value, excluded = math.floor(value) + 1 if excluded else math.ceil(value), False
    return {exclusive if excluded else keyword: sign * value}

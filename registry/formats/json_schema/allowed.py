"""Works out which JSON types and values a set of subschemas allows."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from registry.formats.json_schema.keywords import TYPES, declared_types, stated
from registry.formats.values import canonical_json
from registry.model import types
from registry.model.types import Field, Type

_OF_VALUE = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_OF_TYPE: dict[type, str] = {
    types.Boolean: "boolean",
    types.Integer: "integer",
    types.Float: "number",
    types.List: "array",
    **dict.fromkeys((types.Record, types.Map, types.Recursion), "object"),
    types.Json: "any",
}
_IMPLIED_BY = {
    "array": ("items", "prefixItems"),
    "object": ("properties", "additionalProperties", "patternProperties"),
}


def allowed_values(schemas: Sequence[Mapping[str, Any]]) -> dict[str, str] | None:
    """Return the text and JSON type of each value that `enum` and `const` allow, or None without them."""
    allowed: dict[str, str] | None = None
    for listed in [*stated(schemas, "enum"), *([value] for value in stated(schemas, "const"))]:
        found = {canonical_json(value): _type_of_value(value) for value in listed}
        allowed = found if allowed is None else {text: allowed[text] for text in allowed if text in found}
    return allowed


def _type_of_value(value: Any) -> str:
    return "integer" if isinstance(value, float) and value.is_integer() else _OF_VALUE[type(value)]


def allowed_types(schemas: Sequence[Mapping[str, Any]], values: Mapping[str, str] | None) -> list[str] | None:
    """Return the JSON types that a value may have, or None if the schemas do not restrict the type."""
    names = set(TYPES)
    typed = any("type" in schema for schema in schemas)
    for schema in schemas:
        declared = declared_types(schema)
        names &= {*declared, "integer"} if "number" in declared else set(declared)
    if values is not None:
        present = set(values.values())
        names &= present | {"number"} if typed and "integer" in present else present
    elif not typed:
        names = {name for name, signs in _IMPLIED_BY.items() if any(stated(schemas, sign) for sign in signs)}
        if not names:
            return None
    return [name for name in TYPES if name in names and not (name == "integer" and "number" in names)]


def json_type_of(type_: Type) -> str:
    return _OF_TYPE.get(type(type_), "string")


def merged_scalars(branches: Sequence[Field]) -> tuple[Field, bool] | None:
    """Merge alternatives of one scalar type into one field, and say whether the merge is exact."""
    if len(branches) < 2 or not all(isinstance(branch.type, types.Scalar) for branch in branches):
        return None
    names = {json_type_of(branch.type) for branch in branches}
    notes = {(branch.unit, branch.meaning) for branch in branches}
    if (len(names) > 1 and names != {"integer", "number"}) or len(notes) > 1:
        return None
    distinct = {branch.type for branch in branches}
    widest = types.String() if names == {"string"} else types.FLOAT64
    type_ = branches[0].type if len(distinct) == 1 else widest
    enums = [branch.enum for branch in branches if branch.enum is not None]
    enum = frozenset[str]().union(*enums) if len(enums) == len(branches) else None
    rules = {(branch.constraints, branch.unjudged) for branch in branches}
    if len(rules) == 1 and (len(distinct) == 1 or type_ == types.FLOAT64) and (enum is not None or not enums):
        return replace(branches[0], name="", type=type_, enum=enum), True
    return Field("", type_, enum=enum, unit=branches[0].unit, meaning=branches[0].meaning), False

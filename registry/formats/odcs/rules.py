"""Reads what a property says of its values: constraints, allowed values, quality rules and classification."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from registry.formats.json_schema.keywords import check_keywords, constraints_of
from registry.formats.limits import fault
from registry.formats.odcs.document import Node
from registry.formats.odcs.elements import Element
from registry.formats.odcs.types import NUMBER_FORMATS, STRING_FORMATS
from registry.formats.values import canonical_json, shown
from registry.model import types
from registry.model.types import Field, Type

CLASSIFICATION, PRIMARY_KEY = "classification", "primaryKey"

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# The options that are constraints, by the JSON type that they apply to.
OPTIONS = {
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "string": ("minLength", "maxLength", "pattern", "format"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties", "required"),
}
_IN_THE_TYPE = ("enum", "precision", "scale", "timezone")
# What a quality rule says about itself, and not about the data.
_ABOUT_A_RULE = frozenset(
    {"id", "name", "description", "dimension", "businessImpact", "severity", "method", "tags", "type"}
    | {"schedule", "scheduler", "authoritativeDefinitions", "customProperties"}
)
_PERSONAL = re.compile(r"pii|phi|personal|private|sensitive|confidential|restricted|secret")
_NEGATED = re.compile(r"no|non|not|false|none")


def json_type(type_: Type) -> str | None:
    match type_:
        case types.Integer():
            return "integer"
        case types.Float() | types.Decimal():
            return "number"
        case types.String():
            return "string"
        case types.List():
            return "array"
        case types.Record() | types.Map():
            return "object"
        case _:
            return None


def split_options(element: Element, type_: Type, path: str) -> tuple[dict[str, str], Node]:
    """Return the constraints among the `logicalTypeOptions`, and the options that nothing has read."""
    options = {key: value for key, value in element.logical_type_options.items() if value is not None}
    if str(options.get("format")) in (*NUMBER_FORMATS, *STRING_FORMATS):
        del options["format"]
    name = json_type(type_) or ""
    own = {key: options.pop(key) for key in OPTIONS.get(name, ()) if key in options}
    check_keywords(own, path)
    return constraints_of([own], name), {key: options[key] for key in options if key not in _IN_THE_TYPE}


def allowed_values(element: Element, path: str) -> list[Any] | None:
    """Return an enum's values. Before version 3.2, they were in a quality rule or a custom property."""
    if element.enum is not None:
        if any(isinstance(each, dict) and "value" not in each for each in element.enum):
            raise fault(path, "each entry of `enum` needs a `value`.")
        return [each["value"] if isinstance(each, dict) else each for each in element.enum]
    stated = element.logical_type_options.get("enum", element.custom.get("enum"))
    with suppress(ValueError, RecursionError):
        stated = json.loads(stated) if isinstance(stated, str) else stated
    if not isinstance(stated, list | None):
        raise fault(path, f"`enum` must be a list, not {shown(stated)}.")
    return stated or next(filter(None, map(_valid_values, element.quality)), None)


def _valid_values(rule: Node) -> list[Any] | None:
    """Return the values of a rule that lists them and lets no other one pass."""
    check = _check_of(rule)
    arguments = check.pop("arguments", None) or {"validValues": check.pop("validValues", None)}
    names = {str(check.pop(key)) for key in ("metric", "rule") if key in check}
    check.pop("unit", None)
    if names - {"invalidValues", "validValues"} or check not in ({}, {"mustBe": 0}):
        return None
    values = arguments.get("validValues") if isinstance(arguments, dict) and len(arguments) == 1 else None
    return values if isinstance(values, list) else None


def _check_of(rule: Node) -> Node:
    return {key: value for key, value in rule.items() if key not in _ABOUT_A_RULE and value is not None}


def other_rules(element: Element, enum: list[Any] | None) -> Iterator[tuple[str, Any]]:
    """Yield the rules that no other format can state, each with its keyword."""
    if element.unique:
        yield "unique", True
    for rule in element.quality:
        if (check := _check_of(rule)) and (enum is None or _valid_values(rule) is not enum):
            yield "quality", check
    yield from (("relationships", _check_of(each)) for each in element.relationships)
    if element.classification != "":
        yield CLASSIFICATION, str(element.classification).strip().lower()
    if element.custom.get("pii") is True or any(_says_personal(str(tag)) for tag in element.tags):
        yield CLASSIFICATION, "pii"


def classifications(field: Field) -> list[str]:
    return [str(json.loads(value)) for keyword, value in field.odcs if keyword == CLASSIFICATION]


def is_personal(field: Field) -> bool:
    return any(map(_says_personal, classifications(field)))


def _says_personal(label: str) -> bool:
    words = re.findall("[a-z]+", label.lower())
    return any(map(_PERSONAL.fullmatch, words)) and not any(map(_NEGATED.fullmatch, words))


def keywords(pairs: Iterator[tuple[str, Any]] | list[tuple[str, Any]]) -> tuple[tuple[str, str], ...]:
    """Return keywords with their values, as a field holds them."""
    return tuple(sorted({(keyword, canonical_json(value)) for keyword, value in pairs}))

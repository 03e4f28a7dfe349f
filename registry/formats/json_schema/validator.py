"""Validates records against a JSON Schema, with no I/O and with bounded work for each `pattern`."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, cast
from urllib.parse import unquote

import jsonschema_rs

from registry.errors import SchemaError
from registry.formats.json_schema.patterns import BACKTRACKING, LINEAR, Patterns, patterns_in
from registry.formats.json_schema.respelling import address_of, for_validator
from registry.formats.source import SchemaSource

_LONGEST_SEARCHED = 100_000


def build_validator(source: SchemaSource) -> jsonschema_rs.Validator:
    """Compile a validator. It ignores `format`, and fails a value that exceeds a pattern's caps."""
    try:
        root, references = for_validator(source)
        return jsonschema_rs.Draft7Validator(root) if isinstance(root, bool) else _validator(root, references)
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise SchemaError(
            f"The JSON Schema cannot validate records: {cause}{_place(source)}. Correct the schema."
        ) from None


def _place(source: SchemaSource) -> str:
    """Return where the schema first breaks its draft's rules, or "" if that is not quick to find."""
    from jsonschema import exceptions, validators  # slow to load, and only a refusal needs it

    try:
        if len(source.text) <= _LONGEST_SEARCHED:
            document, _ = for_validator(source)
            validators.validator_for(document).check_schema(document, None)  # type: ignore[call-arg]
    except exceptions.SchemaError as error:
        return f" (at /{'/'.join(map(str, error.absolute_path))})"
    except (ValueError, RecursionError):
        pass
    return ""


def _validator(root: dict[str, Any], references: dict[str, Any]) -> jsonschema_rs.Validator:
    patterns = Patterns()
    caps = [
        (keyword, pattern.longest)
        for keyword, text in patterns_in([root, *references.values()])
        if (pattern := patterns.get(text)) and pattern.longest
    ]
    options: dict[str, Any] = {"validate_formats": False, "retriever": lambda uri: _retrieve(uri, references)}
    if not caps:
        return jsonschema_rs.validator_for(root, pattern_options=LINEAR, **options)
    keywords: dict[str, Any] = {"pattern": partial(_CappedPattern, patterns)}
    validator = jsonschema_rs.validator_for(root, pattern_options=BACKTRACKING, keywords=keywords, **options)
    if key_caps := [longest for keyword, longest in caps if keyword == "patternProperties"]:
        return cast(jsonschema_rs.Validator, _CappedKeys(validator, min(key_caps)))
    return validator


class _CappedPattern:
    """The `pattern` keyword, for schemas in which some pattern has to backtrack."""

    def __init__(self, patterns: Patterns, _parent: Any, text: Any, _path: Any) -> None:
        pattern = patterns.get(text) if isinstance(text, str) else None
        if pattern is None:
            raise ValueError(f"{json.dumps(text)} is not a regular expression")
        self._pattern = pattern

    def validate(self, value: Any) -> None:
        if not isinstance(value, str) or self._pattern.matches(value):
            return
        longest, text = self._pattern.longest, json.dumps(self._pattern.text)
        if longest is not None and len(value) > longest:
            raise ValueError(
                f"a text of more than {longest} characters is too long for {text}, "
                "which looks around or refers back"
            )
        raise ValueError(f"{json.dumps(value)} does not match {text}")


class _CappedKeys:
    """Wraps a validator whose `patternProperties` backtrack, and rejects long keys before it sees them."""

    def __init__(self, validator: jsonschema_rs.Validator, longest: int) -> None:
        self._validator = validator
        again = {"$ref": "#"}
        self._keys = jsonschema_rs.Draft7Validator(
            {"propertyNames": {"maxLength": longest}, "additionalProperties": again, "items": again}
        )

    def is_valid(self, instance: Any) -> bool:
        return self._keys.is_valid(instance) and self._validator.is_valid(instance)

    def iter_errors(self, instance: Any) -> Iterator[jsonschema_rs.ValidationError]:
        return (self._validator if self._keys.is_valid(instance) else self._keys).iter_errors(instance)


def _retrieve(uri: str, references: dict[str, Any]) -> Any:
    """Return the reference for `uri`, an absolute `$ref` that is its `$id`, or ends with its name."""
    by_address = [each for each in references.values() if address_of(each) == uri]
    if len(by_address) == 1:
        return by_address[0]
    for name in sorted(references, key=len, reverse=True):
        tail = name.rstrip("#").rpartition("../")[2].removeprefix("./").lstrip("/")
        if f"/{unquote(uri)}".endswith(f"/{unquote(tail)}"):
            return references[name]
    if by_address:
        return by_address[0]
    raise LookupError("it is not among the schema's references")

"""Validates records against a JSON Schema, with no I/O and with bounded work for each `pattern`."""

import json
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from registry.errors import SchemaError
from registry.formats.source import SchemaSource

# Look-around and back-references need an engine that backtracks, so both its steps and its input are capped.
MAX_BACKTRACKS = 20_000
MAX_BACKTRACKED_LENGTH = 10_000

_LINEAR = jsonschema_rs.RegexOptions()
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_DRAFTS = {
    "draft-04/schema": "http://json-schema.org/draft-04/schema#",
    "draft-06/schema": "http://json-schema.org/draft-06/schema#",
    "draft/2019-09/schema": "https://json-schema.org/draft/2019-09/schema",
    "draft/2020-12/schema": "https://json-schema.org/draft/2020-12/schema",
}


def build_validator(source: SchemaSource) -> jsonschema_rs.Validator:
    """`format` is not asserted. A value that a pattern cannot judge within the caps is invalid."""
    try:
        root = _document(source.text)
        references = {name: _document(text) for name, text in source.references}
        options: dict[str, Any] = {
            "validate_formats": False,
            "retriever": lambda uri: _retrieve(uri, references),
        }
        if isinstance(root, bool):
            return jsonschema_rs.Draft7Validator(root)
        try:
            return jsonschema_rs.validator_for(root, pattern_options=_LINEAR, **options)
        except ValueError:
            keywords: dict[str, Any] = {"pattern": _CappedPattern}
            return jsonschema_rs.validator_for(
                root, pattern_options=_BACKTRACKING, keywords=keywords, **options
            )
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise SchemaError(f"The JSON Schema cannot validate records: {cause}. Correct the schema.") from None


class _CappedPattern:
    """The `pattern` keyword, for schemas in which some pattern has to backtrack."""

    def __init__(self, _parent: Any, pattern: Any, _path: Any) -> None:
        self._pattern = pattern
        try:
            self._validator = jsonschema_rs.Draft7Validator({"pattern": pattern}, pattern_options=_LINEAR)
            self._backtracks = False
        except ValueError:
            self._validator = jsonschema_rs.Draft7Validator(
                {"pattern": pattern}, pattern_options=_BACKTRACKING
            )
            self._backtracks = True

    def validate(self, value: Any) -> None:
        if not isinstance(value, str):
            return
        if self._backtracks and len(value) > MAX_BACKTRACKED_LENGTH:
            raise ValueError(
                f"a text of more than {MAX_BACKTRACKED_LENGTH} characters is too long for "
                f"{json.dumps(self._pattern)}, which looks around or refers back"
            )
        if not self._validator.is_valid(value):
            raise ValueError(f"{json.dumps(value)} does not match {json.dumps(self._pattern)}")


def _document(text: str) -> Any:
    """A missing or vendor's `$schema` means draft 7, as it does to Confluent's registry."""
    document = json.loads(text)
    if isinstance(document, bool):
        return document
    if not isinstance(document, dict):
        raise ValueError("it is neither an object nor a boolean")
    draft = str(document.get("$schema")).partition("://json-schema.org/")[2].rstrip("#")
    return document | {"$schema": _DRAFTS.get(draft, _DRAFT_7)}


def _retrieve(uri: str, references: dict[str, Any]) -> Any:
    """`uri` is a `$ref` made absolute, so a reference's name is all of it or the end of it."""
    for name in sorted(references, key=len, reverse=True):
        tail = name.rstrip("#").rpartition("../")[2].removeprefix("./").lstrip("/")
        if f"/{unquote(uri)}".endswith(f"/{unquote(tail)}"):
            return references[name]
    for document in references.values():
        if isinstance(document, dict) and str(document.get("$id", document.get("id"))).rstrip("#") == uri:
            return document
    raise LookupError("it is not among the schema's references")

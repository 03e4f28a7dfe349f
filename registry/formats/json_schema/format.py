"""JSON Schema's implementation of `SchemaFormat`. Modules that are slow to load are imported when needed."""

from collections.abc import Iterable, Sequence
from typing import Any

from registry.compatibility.levels import JsonPolicy
from registry.compatibility.problems import Problem
from registry.formats.base import Match, SchemaFormat
from registry.formats.editor import Editor
from registry.formats.json_schema.editor import JsonSchemaEditor
from registry.formats.json_schema.keywords import SIGNIFICANT
from registry.formats.json_text import compact_json, indented_json, parse_json
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

_KEYWORDS = (SIGNIFICANT | {"$id", "$defs", "definitions"}) - {"unit", "meaning", "default", "format"}


class JsonSchemaFormat(SchemaFormat):
    title = "JSON Schema"
    noun = "a JSON Schema"
    hallmark = "with `type` or `properties`"
    suffix = ".json"
    decimal_numbers = True

    def match(self, document: Any) -> Match:
        # A bare `{"type": "string"}` is valid Avro too, and means the same there.
        if not isinstance(document, dict):
            return Match.CERTAIN if isinstance(document, bool) else Match.NONE
        if not document or "$schema" in document or "properties" in document:
            return Match.CERTAIN
        return Match.NONE if _KEYWORDS.isdisjoint(document) else Match.POSSIBLE

    def read(self, source: SchemaSource) -> Schema:
        from registry.formats.json_schema.reader import read_json_schema

        return read_json_schema(source)

    def canonical(self, text: str, *, normalize: bool, referenced: Iterable[str] = ()) -> str:
        return compact_json(text, sort=normalize)

    def problems(self, reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy) -> list[Problem]:
        from registry.formats.json_schema.compatibility import json_problems

        return json_problems(reader, writer, policy)

    def check_registration(self, source: SchemaSource) -> None:
        from registry.formats.json_schema.validator import build_validator

        build_validator(source)

    def record_name(self, source: SchemaSource) -> str | None:
        from registry.formats.json_schema.branches import record_name

        return record_name(source)

    def branches(self, source: SchemaSource) -> Sequence[SchemaSource | None]:
        from registry.formats.json_schema.branches import branches

        return branches(source)

    def file_text(self, source: SchemaSource) -> str:
        return indented_json(parse_json(source.text))

    def editor(self) -> Editor:
        return JsonSchemaEditor()

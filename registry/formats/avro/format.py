"""Avro's implementation of `SchemaFormat`."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from registry.compatibility.levels import JsonPolicy
from registry.compatibility.problems import Problem
from registry.formats.avro.canonical import AvroPrinter
from registry.formats.avro.compatibility import avro_problems
from registry.formats.avro.editor import AvroEditor
from registry.formats.avro.ignored_types import ignored_types
from registry.formats.avro.logical_types import PRIMITIVES
from registry.formats.avro.names import INNER, NAMED, resolve
from registry.formats.avro.reader import avro_branches, avro_definition, read_avro, record_name
from registry.formats.base import IgnoredType, Match, SchemaFormat
from registry.formats.editor import Editor
from registry.formats.json_text import compact_json, indented_json
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

# JSON Schema has the other four type names too.
_OWN_TYPES = {*NAMED, *INNER, *PRIMITIVES} - {"null", "boolean", "string", "array"}
_OWN_KEYS = ("logicalType", "connect.name", "namespace")


class AvroFormat(SchemaFormat):
    title = "Avro"
    noun = "an Avro schema"
    hallmark = "with `type` and `fields`"
    suffix = ".avsc"

    def match(self, document: Any) -> Match:
        if isinstance(document, dict):
            return Match.LIKELY if "fields" in document or _is_avro(document) else Match.NONE
        return Match.CERTAIN if isinstance(document, list) or document in PRIMITIVES else Match.NONE

    def read(self, source: SchemaSource) -> Schema:
        return read_avro(source)

    def canonical(self, text: str, *, normalize: bool, referenced: Iterable[str] = ()) -> str:
        return compact_json(text, lambda document: AvroPrinter(normalize, referenced).type(document, ""))

    def problems(self, reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy) -> list[Problem]:
        return avro_problems(reader, writer)

    def check_new(self, source: SchemaSource) -> None:
        resolve(source, new=True)

    def record_name(self, source: SchemaSource) -> str | None:
        return record_name(*resolve(source))

    def branches(self, source: SchemaSource) -> Sequence[SchemaSource | None]:
        return avro_branches(source)

    def file_text(self, source: SchemaSource) -> str:
        return indented_json(avro_definition(source))

    def ignored_types(self, source: SchemaSource) -> Iterable[IgnoredType]:
        return ignored_types(json.loads(source.text))

    def editor(self) -> Editor:
        return AvroEditor()


def _is_avro(node: Any) -> bool:
    if isinstance(node, list):
        return any(map(_is_avro, node))
    if not isinstance(node, dict):
        return isinstance(node, str)
    type_ = node.get("type")
    if type_ == "array":
        return _is_avro(node.get("items"))
    return isinstance(type_, str) and (type_ in _OWN_TYPES or any(key in node for key in _OWN_KEYS))

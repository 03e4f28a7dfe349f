"""Applies the Avro specification's schema resolution. Logical types and other attributes play no part."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from registry.compatibility.comparison import PairChecker
from registry.compatibility.problems import Problem, Reason
from registry.formats.avro.logical_types import PRIMITIVES
from registry.formats.avro.names import INNER, qualified, type_name
from registry.formats.avro.reader import avro_definition
from registry.formats.source import SchemaSource

_READS = {
    "null": {"null"},
    "boolean": {"boolean"},
    "int": {"int"},
    "long": {"int", "long"},
    "float": {"int", "long", "float"},
    "double": {"int", "long", "float", "double"},
    "bytes": {"bytes", "string"},
    "string": {"bytes", "string"},
}


@dataclass(eq=False)
class _Type:
    """An Avro type with its names resolved. `inner` has a union's branches, or a collection's element."""

    kind: str
    definition: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    aliases: frozenset[str] = frozenset()
    inner: list[_Type] = field(default_factory=list)
    fields: dict[str, _Type] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def answers_to(self, other: _Type) -> bool:
        return self.name.rpartition(".")[2] == other.name.rpartition(".")[2] or other.name in self.aliases


def avro_problems(reader: SchemaSource, writer: SchemaSource) -> list[Problem]:
    reading, writing = (_link(avro_definition(source), {}) for source in (reader, writer))
    return _Resolution().compare(reading, writing)


def _link(node: Any, named: dict[str, _Type]) -> _Type:
    """Replace each use of a name in the result of `avro_definition` by the type that it names."""
    if isinstance(node, list):
        return _Type("union", inner=[_link(branch, named) for branch in node])
    kind = type_name(node)
    if kind in PRIMITIVES:
        return _Type(kind)
    if isinstance(node, str):
        return named[node]
    if kind in INNER:
        return _Type(kind, inner=[_link(node[INNER[kind][0]], named)])
    name = node["name"]
    aliases = frozenset(qualified(alias, name.rpartition(".")[0]) for alias in node.get("aliases", ()))
    linked = named[name] = _Type(kind, node, name, aliases)
    if kind == "record":
        linked.fields = {each["name"]: _link(each["type"], named) for each in node["fields"]}
    return linked


class _Resolution:
    def __init__(self) -> None:
        self.compare = PairChecker(self._rules).problems

    def _rules(self, reader: _Type, writer: _Type) -> Iterator[Problem]:
        if writer.kind == "union":
            for branch in writer.inner:
                yield from self.compare(reader, branch)
        elif reader.kind == "union":
            yield from self._into_union(reader, writer)
        elif writer.kind not in _READS.get(reader.kind, {reader.kind}):
            yield Problem(Reason.TYPE_MISMATCH, str(writer), str(reader))
        elif reader.kind in INNER:
            yield from self.compare(reader.inner[0], writer.inner[0], INNER[reader.kind][1])
        elif reader.name:
            yield from self._named(reader, writer)

    def _into_union(self, reader: _Type, writer: _Type) -> list[Problem]:
        """Return no problems if some branch reads the writer's type, else those of the likeliest branch."""
        meant = [each for each in reader.inner if each.kind == writer.kind and each.answers_to(writer)]
        promoting = [branch for branch in reader.inner if branch.kind in _READS]
        if any(not self.compare(branch, writer) for branch in meant + promoting):
            return []
        missing = Problem(Reason.MISSING_UNION_BRANCH, str(writer))
        return self.compare(meant[0], writer) if meant else [missing]

    def _named(self, reader: _Type, writer: _Type) -> Iterator[Problem]:
        read, written = reader.definition, writer.definition
        if not reader.answers_to(writer):
            yield Problem(Reason.NAME_MISMATCH, writer.name, reader.name)
        if reader.kind == "fixed" and read["size"] != written["size"]:
            yield Problem(Reason.FIXED_SIZE_MISMATCH, str(written["size"]), str(read["size"]))
        if reader.kind == "enum" and read.get("default") not in read["symbols"]:
            if missing := set(written["symbols"]) - set(read["symbols"]):
                yield Problem(Reason.MISSING_ENUM_SYMBOLS, ", ".join(sorted(missing)))
        elif reader.kind == "record":
            for definition in read["fields"]:
                yield from self._field(definition, reader, writer)

    def _field(self, definition: dict[str, Any], reader: _Type, writer: _Type) -> list[Problem]:
        name = definition["name"]
        for written_as in (name, *(definition.get("aliases") or ())):
            if written_as in writer.fields:
                return self.compare(reader.fields[name], writer.fields[written_as], name)
        if "default" in definition:
            return []
        return [Problem(Reason.READER_FIELD_MISSING_DEFAULT_VALUE).under(name)]

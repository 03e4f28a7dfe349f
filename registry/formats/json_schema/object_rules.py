"""Confluent's rules for the properties of a JSON Schema object."""

from collections.abc import Callable, Iterator
from typing import Any

from registry.compatibility.problems import Problem, Reason
from registry.formats.json_schema.parts import ANYTHING, NOTHING, Part
from registry.model.paths import Inside

Compare = Callable[[Part, Part, str | Inside | None], list[Problem]]
Matches = Callable[[str, str], bool]
"""Whether a pattern matches a name."""


def object_problems(
    reader: Part, writer: Part, compare: Compare, matches: Matches, *, lenient: bool
) -> Iterator[Problem]:
    read, written = reader.keywords.get("properties", {}), writer.keywords.get("properties", {})
    newly_required = set(reader.keywords.get("required", ())) - set(writer.keywords.get("required", ()))
    for name in written | read:
        reading, writing = _property(reader, name, matches), _property(writer, name, matches)
        if name not in written and writing is ANYTHING and reading is ANYTHING:
            continue
        if name in read and name in newly_required and not _has_default(read[name], reading):
            yield Problem(Reason.REQUIRED_WITHOUT_DEFAULT).under(name)
        if name not in written and writing is ANYTHING:
            if not lenient:
                yield Problem(Reason.PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL).under(name)
        elif name not in read and reading is NOTHING and writing is not NOTHING:
            if not lenient:
                yield Problem(Reason.PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL).under(name)
        else:
            yield from compare(reading, writing, name)
    reading, writing = _additional(reader), _additional(writer)
    if reading is NOTHING:
        if writing is not NOTHING and not lenient:
            yield Problem(Reason.ADDITIONAL_PROPERTIES_REMOVED)
    elif not (lenient and writing is ANYTHING):
        yield from compare(reading, writing, Inside.VALUES)
    yield from _dependency_problems(reader, writer, compare)


def _property(owner: Part, name: str, matches: Matches) -> Part:
    """Return the schema that an object applies to a property, whether or not it lists the property."""
    listed = owner.keywords.get("properties", {})
    if name in listed:
        return owner.inner(listed[name])
    for pattern, schema in owner.keywords.get("patternProperties", {}).items():
        if matches(pattern, name):
            return owner.inner(schema)
    return _additional(owner)


def _additional(owner: Part) -> Part:
    keywords = owner.keywords
    return owner.inner(keywords.get("additionalProperties", keywords.get("unevaluatedProperties", True)))


def _has_default(schema: Any, part: Part) -> bool:
    return (isinstance(schema, dict) and "default" in schema) or "default" in part.keywords


def _dependency_problems(reader: Part, writer: Part, compare: Compare) -> Iterator[Problem]:
    read_names, read_schemas = _dependencies(reader)
    written_names, written_schemas = _dependencies(writer)
    for name, needed in read_names.items():
        if more := sorted(set(needed) - set(written_names.get(name, ()))):
            need = f"a need for {', '.join(more)}"
            yield Problem(Reason.CONSTRAINT_TIGHTENED, "no such need", need).under(name)
    for name, schema in read_schemas.items():
        yield from compare(reader.inner(schema), writer.inner(written_schemas.get(name, True)), None)


def _dependencies(owner: Part) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """Return an object's dependencies: those that name other properties, and those that are schemas."""
    names: dict[str, list[str]] = {}
    schemas: dict[str, Any] = {}
    for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
        # Before 2019-09 the last two are no keywords, and may hold anything.
        given = owner.keywords.get(keyword)
        for name, value in given.items() if isinstance(given, dict) else ():
            if isinstance(value, list):
                names[name] = [str(each) for each in value]
            else:
                schemas[name] = value
    return names, schemas

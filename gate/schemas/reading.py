"""A writer schema as one stream reads it. The result is cached, since every batch needs it."""

import dataclasses
from typing import NamedTuple

from msgspec.structs import replace

from gate.decide.forms import Forms, encoded_paths
from gate.decide.mappings import Mapped, Mapping, apply_mappings
from gate.decide.state import StreamState
from gate.schemas.cache import WriterSchema
from registry.formats.connect import as_encoded
from registry.model.schema import fields_by_path


class Reading(NamedTuple):
    """A `writer` schema in the forms that the table has, that schema `mapped`, and its `fingerprint` then."""

    writer: WriterSchema
    mapped: Mapped
    fingerprint: str


class Readings:
    """Each writer schema's reading under the newest state that it was asked for."""

    def __init__(self) -> None:
        self._last: dict[WriterSchema, tuple[object, Reading]] = {}

    def of(self, writer: WriterSchema, state: StreamState) -> Reading:
        inputs, last = (state.released_forms, state.mappings), self._last.get(writer)
        if last is None or last[0] != inputs:
            last = self._last[writer] = inputs, _reading(writer, *inputs)
        return last[1]


def _reading(writer: WriterSchema, released: Forms | None, mappings: tuple[Mapping, ...]) -> Reading:
    if encoded := encoded_paths(writer.versioned.schema, released, mappings):
        schema = as_encoded(writer.versioned.schema, encoded)
        writer = dataclasses.replace(
            writer,
            versioned=replace(writer.versioned, schema=schema),
            paths=frozenset(fields_by_path(schema)),
            decoder=writer.decoder.read_as(schema),
        )
    mapped = apply_mappings(writer.versioned.schema, mappings)
    return Reading(writer, mapped, mapped.schema.fingerprint)

"""A writer schema as one stream reads it. The result is cached, since every batch needs it."""

import dataclasses
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from gate.decide.forms import Forms, encoded_paths
from gate.decide.mappings import Mapped, Mapping, apply_mappings
from gate.decide.state import StreamState
from gate.model.envelope import field_names, is_notice, row_schema
from gate.model.protection import Protection, protected_schema
from gate.schemas.cache import MOST_SCHEMAS, WriterSchema
from registry.formats.connect import as_encoded
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record

_NO_FIELDS = Schema(Field("", Record(())))


class Reading(NamedTuple):
    """A `writer` schema in the forms that the table has, that schema `mapped`, and its `fingerprint` then.

    On a stream with an envelope the schema is the row's. That of a heartbeat or the like `is_notice`, and
    has no fields. Any other `is_foreign`. The schema has its fields protected. `sent` has them as they come,
    and gives the fingerprint. `whole` is what the decoder reads, with any envelope.
    """

    writer: WriterSchema
    sent: WriterSchema
    whole: Schema
    mapped: Mapped
    fingerprint: str
    is_notice: bool = False
    is_foreign: bool = False


class Readings:
    """Each writer schema's reading under the newest state that it was asked for."""

    def __init__(self) -> None:
        self._last: LRUCache[WriterSchema, tuple[object, Reading]] = LRUCache(MOST_SCHEMAS)

    def of(self, writer: WriterSchema, state: StreamState) -> Reading:
        inputs = state.released_forms, state.mappings, state.rules.envelope, state.protection
        last = self._last.get(writer)
        if last is None or last[0] != inputs:
            last = self._last[writer] = inputs, _reading(writer, *inputs)
        return last[1]


def _reading(
    writer: WriterSchema,
    released: Forms | None,
    mappings: tuple[Mapping, ...],
    envelope: str | None,
    protection: Protection,
) -> Reading:
    schema, notice, foreign = writer.versioned.schema, False, False
    if envelope:
        row, notice = row_schema(schema), is_notice(field_names(schema))
        writer, foreign = _with_schema(writer, row or _NO_FIELDS), not (row or notice)
    elif encoded := encoded_paths(schema, released, mappings):
        schema = as_encoded(schema, encoded)
        writer = dataclasses.replace(_with_schema(writer, schema), decoder=writer.decoder.read_as(schema))
    mapped = apply_mappings(writer.versioned.schema, mappings)
    reading = Reading(writer, writer, schema, mapped, mapped.schema.fingerprint, notice, foreign)
    if not protection:
        return reading
    schema = protected_schema(writer.versioned.schema, protection)
    return reading._replace(writer=_with_schema(writer, schema), mapped=apply_mappings(schema, mappings))


def _with_schema(writer: WriterSchema, schema: Schema) -> WriterSchema:
    versioned = replace(writer.versioned, schema=schema)
    return dataclasses.replace(writer, versioned=versioned, paths=frozenset(fields_by_path(schema)))

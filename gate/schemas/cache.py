"""Looks up the writer schemas that messages name, and compiles each once."""

import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from gate.decide.contract import is_the_contract, table_contract
from gate.decide.mappings import apply_mappings
from gate.decide.state import StreamState, VersionedSchema
from gate.decode.base import Decoder
from gate.decode.decoders import DECODERS
from gate.decode.framing import SchemaReference
from gate.schemas.source import RegisteredSchema, SchemaRegistry
from registry.errors import SchemaError
from registry.formats.base import find_format
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model.schema import fields_by_path


class UnknownSchema(Exception):
    """The registry says that it has no such schema."""


@dataclass(frozen=True, eq=False)
class WriterSchema:
    """The schema that a producer wrote with, ready for decoding. `paths` are those of all its fields."""

    label: str
    id: int | None
    source: SchemaSource
    versioned: VersionedSchema
    paths: frozenset[str]
    decoder: Decoder


class SchemaCache:
    """One stream's cache of the registry's schemas."""

    def __init__(self, registry: SchemaRegistry, subject: str) -> None:
        self._registry = registry
        self._subject = subject
        self._found: dict[SchemaReference, WriterSchema] = {}
        self._searched: set[tuple[str, str, int]] = set()

    def resolve(self, reference: SchemaReference) -> WriterSchema:
        """Return a writer schema, or raise `UnknownSchema` or `SchemaError`. Failures are not cached."""
        if reference not in self._found:
            if isinstance(reference, SchemaSource):
                registered: RegisteredSchema | None = RegisteredSchema(None, reference, {})
            else:
                registered = self._registry.find(reference, self._subject)
            if registered is None:
                kind = "GUID" if isinstance(reference, uuid.UUID) else "id"
                raise UnknownSchema(f"the registry has no schema with {kind} {reference}")
            self._found[reference] = self._compile(registered)
        return self._found[reference]

    def with_contract_version(self, state: StreamState, incoming: VersionedSchema) -> StreamState:
        """Find the contract's version in the registry, to tell older producers from newer ones."""
        state = self._without_deleted_versions(state, incoming)
        for subject, version in incoming.versions.items():
            contract = state.contract
            if contract is None or subject in contract.versions:
                continue
            search = contract.schema.fingerprint, subject, version
            if search in self._searched:
                continue
            if found := self._find_contract(state, subject, version):
                located = replace(contract, versions=contract.versions | {subject: found})
                state = replace(state, contract=located)
            else:
                self._searched.add(search)
        return state

    def _without_deleted_versions(self, state: StreamState, incoming: VersionedSchema) -> StreamState:
        """Forget the version numbers that the registry no longer has. A deleted subject starts again at 1."""
        for name in ("newest", "contract"):
            known: VersionedSchema | None = getattr(state, name)
            if known and incoming.older_than(known):
                kept = dict(
                    each for each in known.versions.items() if self._has_fields_of(known, *each, state)
                )
                if kept != known.versions:
                    state = replace(state, **{name: replace(known, versions=kept)})
        return state

    def _has_fields_of(self, known: VersionedSchema, subject: str, number: int, state: StreamState) -> bool:
        """Tell whether the registry has this version, with every field that the stream knows it to have."""
        try:
            source = self._registry.version(subject, number)
            schema = source and read_source(source)
        except SchemaError:
            return False
        forms = (schema, apply_mappings(schema, state.mappings).schema) if schema else ()
        return fields_by_path(known.schema).keys() <= {
            path for each in forms for path in fields_by_path(each)
        }

    def _find_contract(self, state: StreamState, subject: str, earliest: int) -> int | None:
        contract = table_contract(state)
        for number in reversed([each for each in self._registry.versions(subject) if each >= earliest]):
            try:
                source = self._registry.version(subject, number)
                if source and contract and is_the_contract(versioned_schema(source), contract):
                    return number
            except SchemaError:
                continue
        return None

    def _compile(self, registered: RegisteredSchema) -> WriterSchema:
        source, versions = registered.source, registered.versions
        subject = self._subject if self._subject in versions else min(versions, default=None)
        label = f"{subject} v{versions[subject]}" if subject else None
        versioned = versioned_schema(source, label, versions)
        label = label or f"Schema {versioned.schema.label}"
        if source.schema_type not in DECODERS:
            raise SchemaError(f"The gate has no decoder for {source.schema_type} messages.")
        paths, decoder = frozenset(fields_by_path(versioned.schema)), DECODERS[source.schema_type](source)
        return WriterSchema(label, registered.id, source, versioned, paths, decoder)


def versioned_schema(
    source: SchemaSource, label: str | None = None, versions: dict[str, int] | None = None
) -> VersionedSchema:
    decimal_numbers = find_format(source.schema_type).decimal_numbers
    return VersionedSchema(read_source(source, label), versions or {}, decimal_numbers)

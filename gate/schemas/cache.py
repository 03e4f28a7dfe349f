"""Looks up the writer schemas that messages name, and compiles each once."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

from cachetools import LRUCache, TTLCache
from msgspec.structs import replace

from gate.decide.contract import is_the_contract, table_contract
from gate.decide.mappings import Mapped, apply_mappings
from gate.decide.state import StreamState, VersionedSchema
from gate.decode.base import Decoder
from gate.decode.connect.framing import CONNECT
from gate.decode.connect.schema import as_avro
from gate.decode.decoders import DECODERS
from gate.decode.framing import SchemaReference
from gate.schemas.encryption import EncryptedSource, with_ciphertext_marked
from gate.schemas.source import RegisteredSchema, RegistryRefusal, SchemaRegistry, split_context
from registry import clock
from registry.errors import SchemaError
from registry.formats.base import find_format
from registry.formats.read import narrowed, read_source
from registry.formats.source import SchemaSource
from registry.model.schema import fields_by_path

# A stream keeps this many writer schemas compiled. Messages that carry their own may have any number.
MOST_SCHEMAS = 500
_UNKNOWN_SECONDS = 60
_MOST_REMEMBERED = 10_000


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

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The subjects that hold it, without their context."""
        return frozenset(split_context(each)[1] for each in self.versioned.versions)

    @cached_property
    def branches(self) -> list["WriterSchema | None"]:
        """For a top-level union, each branch that is a named record, with the union's id and versions."""
        found = find_format(self.source.schema_type).branches(self.source)
        return [
            _compiled(self.id, each, self.label, self.versioned.versions) if each else None for each in found
        ]

    def message(self, name: str) -> "WriterSchema":
        """Return one message of a Protobuf file, with the file's id and versions."""
        if name not in self._messages:
            plain = self.label if name == self.versioned.name else f"{self.label} ({name})"
            label = self._by_own_subject(name) or plain
            source = replace(self.source, message=name)
            self._messages[name] = _compiled(self.id, source, label, self.versioned.versions)
        return self._messages[name]

    def _by_own_subject(self, name: str) -> str | None:
        """Label a message by the subject that is named after it, beside the one that labels the file."""
        subject = self.label.rpartition(" v")[0]
        context, topic = split_context(subject)[0], subject.rpartition("-")[0]
        own = f"{topic}-{name}" if topic else context + name
        return f"{own} v{self.versioned.versions[own]}" if own in self.versioned.versions else None

    @cached_property
    def _messages(self) -> dict[str, "WriterSchema"]:
        return {}


class SchemaCache:
    """One stream's cache of the registry's schemas."""

    def __init__(self, registry: SchemaRegistry, subject: str) -> None:
        self._registry = registry
        self._subject = subject
        self._found: LRUCache[SchemaReference, WriterSchema] = LRUCache(MOST_SCHEMAS)
        self.topic = subject.removesuffix("-value")
        self._keys: dict[SchemaReference, WriterSchema] = {}
        self._unknown_keys: TTLCache[SchemaReference, None] = TTLCache(
            _MOST_REMEMBERED, _UNKNOWN_SECONDS, clock.monotonic
        )
        self._searched: set[tuple[str, str, int]] = set()
        self._is_contract: dict[tuple[str, str, int], bool] = {}

    def resolve(self, reference: SchemaReference) -> WriterSchema:
        """Return a writer schema, or raise `UnknownSchema` or `SchemaError`. Failures are not cached."""
        if reference not in self._found:
            self._found[reference] = self._look_up(reference, self._subject)
        return self._found[reference]

    def resolve_key(self, reference: SchemaReference) -> WriterSchema | None:
        """Return the schema that a key seems to name, if any. A miss is remembered for a while."""
        if not self.knows_key(reference):
            subject = f"{self.topic}-key"
            try:
                self._keys[reference] = self._look_up(reference, subject)
            except (UnknownSchema, SchemaError):
                self._unknown_keys[reference] = None
            except RegistryRefusal as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
                # If the gate may read its own topic's subject, the id is another topic's.
                self._registry.versions(subject)
                self._unknown_keys[reference] = None
        return self._keys.get(reference)

    def knows_key(self, reference: SchemaReference) -> bool:
        """Tell whether `resolve_key` can answer without asking the registry."""
        return reference in self._keys or reference in self._unknown_keys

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
            if found := self._find_contract(state, subject, version, incoming.name):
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
                    each
                    for each in known.versions.items()
                    if self._has_fields_of(known, *each, state, incoming.name)
                )
                if kept != known.versions:
                    self._is_contract.clear()
                    state = replace(state, **{name: replace(known, versions=kept)})
        return state

    def _has_fields_of(
        self, known: VersionedSchema, subject: str, number: int, state: StreamState, name: str | None
    ) -> bool:
        """Tell whether the registry has this version, with every field that the stream knows it to have."""
        try:
            source = self._version(subject, number, name)
            schema = source and state.protected(state.as_read(read_source(source)))
        except SchemaError:
            return False
        forms = (schema, apply_mappings(schema, state.mappings).schema) if schema else ()
        return fields_by_path(known.schema).keys() <= {
            path for each in forms for path in fields_by_path(each)
        }

    def _find_contract(self, state: StreamState, subject: str, earliest: int, name: str | None) -> int | None:
        """Return the newest version, from `earliest` on, that is the contract. Each is compared only once."""
        contract = table_contract(state)
        assert contract
        fingerprint = contract.schema.fingerprint
        for number in reversed([each for each in self._registry.versions(subject) if each >= earliest]):
            key = fingerprint, subject, number
            if key not in self._is_contract:
                self._is_contract[key] = self._equals(contract, subject, number, state, name)
            if self._is_contract[key]:
                return number
        return None

    def _equals(
        self, contract: Mapped, subject: str, number: int, state: StreamState, name: str | None
    ) -> bool:
        try:
            source = self._version(subject, number, name)
            found = versioned_schema(source) if source else None
        except SchemaError:
            return False
        return found is not None and is_the_contract(
            replace(found, schema=state.protected(state.as_read(found.schema))), contract
        )

    def _version(self, subject: str, number: int, name: str | None) -> SchemaSource | None:
        """Return a version from the registry. Of a union or a file with a record `name`, only that."""
        source = self._registry.version(subject, number)
        return narrowed(source, name) if source else None

    def _look_up(self, reference: SchemaReference, own_subject: str) -> WriterSchema:
        schema_type = None
        if isinstance(reference, SchemaSource):
            schema_type = reference.schema_type
            source = as_avro(reference) if schema_type == CONNECT else reference
            registered: RegisteredSchema | None = RegisteredSchema(None, source, {})
        else:
            registered = self._registry.find(reference, own_subject)
        if registered is None:
            kind = "GUID" if isinstance(reference, uuid.UUID) else "id"
            raise UnknownSchema(f"the registry has no schema with {kind} {reference}")
        source, versions = registered.source, registered.versions
        if isinstance(source, EncryptedSource) and source.whole_payload:
            raise SchemaError("A rule in the registry encrypts its whole payload, and the gate has no key.")
        subject = min(versions, key=lambda each: (split_context(each)[1] != own_subject, each), default=None)
        label = f"{subject} v{versions[subject]}" if subject else None
        return _compiled(registered.id, source, label, versions, schema_type)


def _compiled(
    id_: int | None,
    source: SchemaSource,
    label: str | None,
    versions: dict[str, int],
    sent_as: str | None = None,
) -> WriterSchema:
    """Read a schema, and make the decoder for messages in its format, or in the one they are `sent_as`."""
    versioned = versioned_schema(source, label, versions)
    versioned = replace(versioned, name=find_format(source.schema_type).record_name(source))
    if (schema_type := sent_as or source.schema_type) not in DECODERS:
        raise SchemaError(f"The gate has no decoder for {schema_type} messages.")
    paths, decoder = frozenset(fields_by_path(versioned.schema)), DECODERS[schema_type](source)
    return WriterSchema(label or f"Schema {versioned.schema.label}", id_, source, versioned, paths, decoder)


def versioned_schema(
    source: SchemaSource, label: str | None = None, versions: dict[str, int] | None = None
) -> VersionedSchema:
    decimal_numbers = find_format(source.schema_type).decimal_numbers
    schema = read_source(source, label)
    if isinstance(source, EncryptedSource):
        schema = with_ciphertext_marked(schema, source)
    return VersionedSchema(schema, versions or {}, decimal_numbers)

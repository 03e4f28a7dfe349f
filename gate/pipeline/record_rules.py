"""The contract, the mappings and the decoder that apply to the records of one writer schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gate.decide.contract import table_contract
from gate.decide.inferred import is_inferred
from gate.decide.keys import renamed_fields
from gate.decide.mappings import Convert, Mapped, MappingStep, Move
from gate.decide.state import StreamState
from gate.decode.base import Decoder
from gate.decode.decoders import PLAIN_JSON
from gate.pipeline.secrets import hasher_of
from gate.schemas.cache import WriterSchema
from gate.schemas.reading import Reading
from gate.transform.debezium.envelope import Envelope
from gate.transform.debezium.key_fields import KeyFields
from gate.transform.protected import NO_SECRETS, Protected, Secrets
from gate.transform.without_erased import WithoutErased
from registry.model import paths
from registry.model.schema import Schema, fields_by_path, walk
from registry.model.types import Decimal, Field


@dataclass(frozen=True)
class RecordRules:
    """What applies to the records of one writer schema.

    `mapped` is the `writer` schema after the mappings. Both are None for plain JSON, which names no schema.
    `key_fields` and `has_notices` are for the stream's `Envelope`, if it has one. `sent` is the writer
    schema before it is protected, and `whole` also has its envelope.
    """

    state: StreamState
    writer: WriterSchema | None = None
    mapped: Mapped | None = None
    key_fields: frozenset[str] | None = None
    has_notices: bool = False
    secrets: Secrets = NO_SECRETS
    sent: Schema | None = None
    whole: Schema | None = None

    @classmethod
    def of(
        cls, state: StreamState, reading: Reading | None, key_fields: frozenset[str] | None, secrets: Secrets
    ) -> "RecordRules":
        if reading is None:
            return cls(state, key_fields=key_fields, secrets=secrets)
        schemas = reading.sent.versioned.schema, reading.whole
        return cls(state, reading.writer, reading.mapped, key_fields, reading.is_notice, secrets, *schemas)

    @cached_property
    def contract(self) -> Mapped | None:
        return table_contract(self.state)

    @cached_property
    def contract_fields(self) -> Mapping[str, Field]:
        return fields_by_path(self.contract.schema) if self.contract else {}

    @cached_property
    def declared_fields(self) -> Mapping[str, Field]:
        return fields_by_path(self.mapped.schema) if self.mapped else {}

    def declares(self, path: str) -> bool:
        """Tell whether a person chose the type at a path, in the writer schema or in the contract."""
        return path in self.declared_fields or (path in self.contract_fields and self.contract_is_declared)

    @cached_property
    def contract_is_declared(self) -> bool:
        return self.state.contract is not None and not is_inferred(self.state.contract)

    @cached_property
    def steps(self) -> list[MappingStep]:
        """The schema's mappings, then those for undeclared fields, which state no unit and no meaning."""
        undeclared: list[MappingStep] = []
        for each in self.state.mappings:
            if not isinstance(each, Move | Convert) or each.when.unit or each.when.meaning:
                continue
            is_declared = self.mapped and self.mapped.destination(each.path) in self.declared_fields
            # A value that an undeclared field brings to a declared one's place is still undeclared.
            moves = {step.path for step in undeclared if isinstance(step, Move)}
            if not is_declared or each.when.moved_from in moves:
                undeclared.append(each)
        return [*(self.mapped.steps if self.mapped else ()), *undeclared]

    @cached_property
    def decoder(self) -> Decoder | WithoutErased | Envelope | Protected:
        """The format's decoder, and around it what rejects erased records, unwraps and protects."""
        state, decoder = self.state, self._unwrapping_decoder
        if not state.protection.changes_values:
            return decoder
        return Protected(decoder, self.sent, state.protection, hasher_of(state, self.secrets))

    @property
    def _unwrapping_decoder(self) -> Decoder | WithoutErased | Envelope:
        own, rules = self.writer.decoder if self.writer else PLAIN_JSON, self.state.rules
        decoder: Decoder | WithoutErased = own
        if erased := self.secrets.erased:
            decoder = WithoutErased(own, self.whole, erased, self.state.renames, bool(rules.envelope))
        if not rules.envelope:
            return decoder
        named = {str(paths.steps(each)[0]) for each in rules.current.key} if rules.current else set()
        named |= {sent for sent, name in renamed_fields(self.state).items() if name in named}
        return Envelope(decoder, KeyFields(self.key_fields, frozenset(named)), self.has_notices)

    @cached_property
    def connect_fields(self) -> list[tuple[str, Field]]:
        """The fields whose values arrive in Kafka Connect's encoding, by their paths before mapping."""
        declared = self.writer.versioned if self.writer else self.state.contract
        return [(path, each) for path, each in walk(declared.schema.root) if each.encoded] if declared else []

    @cached_property
    def base64_decimals(self) -> list[tuple[str, Field]]:
        """The contract's decimals that Kafka Connect may have written in base64, with no schema."""
        contract = None if self.writer else self.state.contract
        return [
            (path, each)
            for path, each in (walk(contract.schema.root) if contract else ())
            if isinstance(each.type, Decimal) and (each.encoded or self.state.rules.envelope)
        ]

    @property
    def enforced(self) -> Field | None:
        """The contract that each record is checked against. None if they have a declared schema."""
        return self.contract.schema.root if not self.writer and self.contract else None

    def writer_json_paths(self, state: StreamState) -> frozenset[str]:
        """Return the writer schema's paths that land as JSON, as they are before mappings."""
        if not (self.writer and self.mapped):
            return frozenset()
        return self.writer.paths.intersection(map(self.mapped.origin, state.json_paths))

    def inputs(self, state: StreamState) -> tuple[object, ...]:
        """Return what flattening depends on, apart from the table's columns."""
        enforced = self.enforced
        json_paths = state.json_paths & self.contract_fields.keys() if enforced else None
        split = state.split_json_paths and (state.split_json_paths, len(state.shape.columns))
        return (
            self.decoder,
            self.steps,
            self.connect_fields,
            self.base64_decimals and state.text_paths,
            split,
            enforced,
            json_paths,
            state.omitted,
            state.rules.enforce_constraints,
        )

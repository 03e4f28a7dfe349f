"""Describes a stream's contract in the Open Data Contract Standard."""

from typing import Any

from msgspec.structs import replace

from gate.actions.export.streams import stream_states
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.model.semantics import outermost
from gate.schemas.contract import load_contract
from gate.services import Services
from registry.formats.odcs.rules import CLASSIFICATION, PRIMARY_KEY, keywords
from registry.formats.odcs.writer import write_contract, write_object
from registry.model import paths
from registry.model.schema import Schema, digest, rewrite
from registry.model.types import Field


def odcs_contract(services: Services, stream: Stream) -> dict[str, Any]:
    """Return a contract with an object for the stream, or for each of its event types."""
    objects, labels = [], []
    for each, state in stream_states(services, stream):
        # The state's own contract lacks what `protect` drops, which producers still send.
        if contract := load_contract(each, services.registry) or state.contract:
            schema = _with_settings(state.as_read(contract.schema), state)
            objects.append(write_object(each.name, schema, each.topic))
            labels.append(contract.schema.label)
    return write_contract(stream.name, labels[0] if len(labels) == 1 else digest(labels)[:12], objects)


def _with_settings(schema: Schema, state: StreamState) -> Schema:
    """Make `current.key` the primary key, and classify the protected fields. An ODCS contract has its own."""
    key = state.rules.current.key if state.rules.current else ()

    def marked(path: str, field: Field) -> Field:
        if path == paths.ROOT:
            return replace(field, odcs=keywords([(PRIMARY_KEY, list(key))])) if key else field
        if path == outermost(path) and state.protection.mode(path):
            return replace(field, odcs=keywords([(CLASSIFICATION, "restricted")]))
        return field

    return schema if schema.is_odcs else rewrite(schema, marked)

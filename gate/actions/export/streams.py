"""Finds what an export describes."""

from gate.config.streams import Stream
from gate.decide.apply_config import applied
from gate.decide.state import StreamState
from gate.schemas.contract import load_contract
from gate.services import Services
from registry.errors import InputError, located


def stream_states(services: Services, stream: Stream) -> list[tuple[Stream, StreamState]]:
    """Return a stream and its event types as `apply` would leave them, without those that have no fields."""
    found = []
    for each in services.with_types(stream):
        stored, contract = services.snapshot(each), load_contract(each, services.registry)
        with located(f"streams.{each.name}", InputError):
            state = applied(stored.state, each.rules, contract, consumed=stored.progress.consumed)
        if state.shape.columns:
            found.append((each, state))
    if not found:
        raise InputError(
            f"Stream {stream.name} has no contract and has landed nothing, so there is nothing to export. "
            "Give it a `contract`, or land some data first."
        )
    return found

"""Keeps a stream's history of `format: {bare: FILE}`, so that a message is always read as it first was."""

from msgspec.structs import replace

from gate.decide.mappings import apply_mappings
from gate.decide.state import StreamState
from gate.model.bare import BareSchema
from gate.model.rules import Rules
from registry.formats.read import read_source


def with_bare_history(rules: Rules, state: StreamState | None, consumed: int | None) -> Rules:
    """Return the config's rules, with the stream's earlier files before the one that they name."""
    if state is None or not (rules.bare or state.rules.bare):
        return rules
    *earlier, last = state.rules.bare or (BareSchema(None),)
    source = rules.bare[-1].source if rules.bare else None
    is_unread = rules.format == "bare" and source is None  # The config was read on another host.
    if is_unread or consumed is None or source == last.source:
        return replace(rules, bare=state.rules.bare)
    if _has_landed(last, state):
        return replace(rules, bare=(*earlier, last, BareSchema(source, consumed)))
    history = (*earlier, BareSchema(source, last.first_serial))
    return replace(rules, bare=history if any(each.source for each in history) else ())


def _has_landed(schema: BareSchema, state: StreamState) -> bool:
    """Tell whether rows may have landed under a file. One that was only held can be corrected."""
    if schema.source is None:
        return state.started
    read = state.as_read(read_source(schema.source))
    mapped = (apply_mappings(read, state.mappings[:count]) for count in range(len(state.mappings) + 1))
    return any(each.schema.fingerprint in state.accepted for each in mapped)

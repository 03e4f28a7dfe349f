"""Tells a person how to resolve a hold."""

from gate.actions.removed_streams import is_removed, removal_note
from gate.decide.advice import before_replay, commands, reject_command
from gate.ledger.records import Hold, HoldState
from gate.services import Services


def next_commands(services: Services, hold: Hold) -> list[str]:
    """Return the commands that would resolve a hold, the best first."""
    if is_removed(services, hold.stream):
        return [reject_command(hold.id)] if hold.state == HoldState.OPEN else []
    state = services.snapshot(services.stream(hold.stream)).state
    return commands(hold.id, hold.rejection, state) if state and _is_unfinished(hold) else []


def next_note(services: Services, hold: Hold) -> str | None:
    """Say what must be done outside the gate before a hold's records can land, if anything."""
    return (removal_note(services, hold) or before_replay(hold.rejection)) if _is_unfinished(hold) else None


def _is_unfinished(hold: Hold) -> bool:
    return hold.state == HoldState.OPEN or hold.records > 0

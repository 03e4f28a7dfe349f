"""Streams that have left the config. The ledger keeps their holds, which can still be read and rejected."""

import dataclasses

from gate.config.settings import StreamSettings
from gate.config.streams import Stream, find_stream
from gate.ledger import queries
from gate.ledger.records import Hold, LedgerSnapshot
from gate.services import Services
from registry.errors import InputError


def is_removed(services: Services, name: str) -> bool:
    """Tell whether the ledger has a stream that the config does not."""
    try:
        services.stream(name)
    except InputError:
        return name in services.read_ledger(queries.stream_names, list[str]())
    return False


def stream_of(services: Services, hold: Hold) -> Stream:
    """Return a hold's stream. Of a removed one only the table is known, so nothing may land through it."""
    if not is_removed(services, hold.stream):
        return services.stream(hold.stream)
    table = services.read_ledger(lambda c: queries.snapshot(c, hold.stream), LedgerSnapshot()).progress.table
    only = {hold.stream: StreamSettings(managed=table is not None)}
    stream = find_stream(services.config.model_copy(update={"streams": only}), hold.stream)
    return dataclasses.replace(stream, table=table or stream.table)


def removal_note(services: Services, hold: Hold) -> str | None:
    """Say what can be done with a hold whose stream has left the config. Return None for any other."""
    if not is_removed(services, hold.stream):
        return None
    return (
        f"The config no longer has the stream `{hold.stream}`. To land the records of hold {hold.id}, put "
        "the stream back and run `driftgate apply`. Rejecting the hold closes it, and keeps them."
    )


def require_configured(services: Services, hold: Hold) -> None:
    if note := removal_note(services, hold):
        raise InputError(note)

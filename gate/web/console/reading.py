"""What pages read from the ledger. Its rules are those in force: the server's config may be weeks old."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fastapi import Request

from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.ledger import queries
from gate.ledger.database import Connection
from gate.ledger.records import LedgerSnapshot
from gate.services import Services

T = TypeVar("T")


def from_ledger(services: Services, read: Callable[[Connection], T], otherwise: T) -> T:
    """Looking does not make a ledger where there is none."""
    if not services.has_ledger:
        return otherwise
    with services.ledger.reading() as connection:
        return read(connection)


def snapshots(request: Request, streams: Sequence[Stream]) -> list[LedgerSnapshot]:
    """In the order of `streams`. The last are kept, so that a schema is decoded only when it has changed."""
    last: dict[str, LedgerSnapshot] = request.app.state.snapshots

    def read(connection: Connection) -> list[LedgerSnapshot]:
        found = {each.name: queries.snapshot(connection, each.name, last.get(each.name)) for each in streams}
        last.update(found)
        return list(found.values())

    return from_ledger(request.app.state.services, read, [LedgerSnapshot()] * len(streams))


def in_force(stream: Stream, snapshot: LedgerSnapshot) -> StreamState:
    return snapshot.state or StreamState(stream.rules)

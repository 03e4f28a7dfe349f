"""Reads the ledger for the console's pages."""

from collections.abc import Sequence

from fastapi import Request

from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.ledger import queries
from gate.ledger.database import Connection
from gate.ledger.records import LedgerSnapshot
from gate.services import Services


def snapshots(request: Request, streams: Sequence[Stream]) -> list[LedgerSnapshot]:
    """Return the streams' snapshots in order. A cache saves decoding a schema that has not changed."""
    last: dict[str, LedgerSnapshot] = request.app.state.snapshots

    def read(connection: Connection) -> list[LedgerSnapshot]:
        found = {each.name: queries.snapshot(connection, each.name, last.get(each.name)) for each in streams}
        last.update(found)
        return list(found.values())

    services: Services = request.app.state.services
    return services.read_ledger(read, [LedgerSnapshot()] * len(streams))


def in_force(stream: Stream, snapshot: LedgerSnapshot) -> StreamState:
    """Return the stream's state as the ledger has it, if it does: the server's config may be weeks old."""
    return snapshot.state or StreamState(stream.rules)

"""What pages read from the ledger. Its rules are those in force: the server's config may be weeks old."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import sqlalchemy as sa
from fastapi import Request

from gate.config.streams import Stream
from gate.decide.state import Knowledge
from gate.ledger import queries
from gate.ledger.records import Standing
from gate.services import Services

T = TypeVar("T")


def from_ledger(services: Services, read: Callable[[sa.Connection], T], otherwise: T) -> T:
    """Looking does not make a ledger where there is none."""
    if not services.has_ledger:
        return otherwise
    with services.ledger.reading() as connection:
        return read(connection)


def standings(request: Request, streams: Sequence[Stream]) -> list[Standing]:
    """In the order of `streams`. The last are kept, so that a schema is decoded only when it has changed."""
    last: dict[str, Standing] = request.app.state.standings

    def read(connection: sa.Connection) -> list[Standing]:
        found = {each.name: queries.standing(connection, each.name, last.get(each.name)) for each in streams}
        last.update(found)
        return list(found.values())

    return from_ledger(request.app.state.services, read, [Standing()] * len(streams))


def in_force(stream: Stream, standing: Standing) -> Knowledge:
    return standing.knowledge or Knowledge(stream.rules)

"""What each receiver of notifications has had.

Events are counted by stream, because on PostgreSQL those of different streams may settle out of order.
"""

from collections.abc import Collection, Mapping

import msgspec
import sqlalchemy as sa

from gate.ledger.records import to_json
from gate.ledger.tables import events, receivers, streams
from registry.model.types import Value

_ENROL = sa.text("INSERT INTO gate_receivers (name, content) VALUES (:name, :content) ON CONFLICT DO NOTHING")
_LAST_NUMBER = sa.select(sa.func.max(events.c.number)).where(events.c.stream == streams.c.name)
_ENDS = sa.select(streams.c.name, _LAST_NUMBER.scalar_subquery())


class DeliveryCursor(Value, frozen=True):
    """The number of each stream's last event that was `sent` or passed over, and that was `digested`.

    `week` is the one in which the last digest went out.
    """

    sent: dict[str, int]
    digested: dict[str, int]
    week: int


def read(connection: sa.Connection) -> dict[str, DeliveryCursor]:
    found = connection.execute(sa.select(receivers.c.name, receivers.c.content))
    return {name: msgspec.json.decode(text, type=DeliveryCursor) for name, text in found}


def write(connection: sa.Connection, name: str, receipts: DeliveryCursor) -> None:
    connection.execute(sa.update(receivers).where(receivers.c.name == name).values(content=to_json(receipts)))


def register(connection: sa.Connection, names: Collection[str], week: int) -> None:
    """A new receiver starts at the end of the log."""
    ends = log_ends(connection)
    connection.execute(
        _ENROL, [{"name": name, "content": to_json(DeliveryCursor(ends, ends, week))} for name in names]
    )


def log_ends(connection: sa.Connection) -> dict[str, int]:
    return {name: number for name, number in connection.execute(_ENDS) if number}


def behind(ends: Mapping[str, int], had: Mapping[str, int]) -> int:
    return sum(max(0, end - had.get(stream, 0)) for stream, end in ends.items())

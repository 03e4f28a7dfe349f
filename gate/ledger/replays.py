"""Records which messages landed through a replay, and when. All others landed as they were consumed."""

from collections.abc import Iterator

import sqlalchemy as sa

from gate.ledger.records import ReplayRecord
from gate.ledger.tables import replays
from gate.model.messages import Rows, packed, unpacked


def replay_of(commit: int, serials: Rows) -> ReplayRecord:
    """Return the record of a replay that follows `commit`. `serials` must be in ascending order."""
    return ReplayRecord(commit, int(serials[0]), int(serials[-1]), packed(serials))


def between(connection: sa.Connection, stream: str, first: int, end: int) -> Iterator[tuple[int, Rows]]:
    """Yield the preceding commit and the serial numbers of each replay in a range, oldest first."""
    overlaps = (replays.c.last_serial >= first) & (replays.c.first_serial < end)
    query = sa.select(replays.c.follows, replays.c.content).where(replays.c.stream == stream, overlaps)
    for commit, content in connection.execute(query.order_by(replays.c.follows)):
        yield commit, unpacked(content)

"""What one commit is going to do, gathered before any of it is done."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from gate.changelog.events import Event, EventKind, judged
from gate.decide.alterations import LiveColumns
from gate.decide.rejection import Rejection, overflow_rejection
from gate.decide.state import StreamState
from gate.ledger.dead_letters import Packed, pack
from gate.ledger.records import Archived, Hold, HoldState, Ingested, Progress, Replay, Traffic
from gate.model.messages import numbers
from gate.model.table import TableName
from gate.model.value_drift import Drift
from registry import clock

# More holds of one cause than anyone would read through share a single one.
MOST_HOLDS = 100


@dataclass
class PendingCommit:
    """
    `reshapes`: whether the table and its views must be brought up to the shape.
    `holds`: the stream's open holds as they will be, and those that close, by id.
    `replacement`: a table that takes the place of the stream's, and its columns.
    `memory`, `drifts`: what the value watch has learned, and what it has yet to make events of.
    """

    stream: str
    state: StreamState
    progress: Progress
    holds: dict[int, Hold]
    reserve_hold: Callable[[str], int]
    rows: pa.Table | None = None
    reshapes: bool = False
    letters: list[Packed] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    archived: list[Archived] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    ingested: list[Ingested] = field(default_factory=list)
    replacement: tuple[TableName, LiveColumns] | None = None
    replay: Replay | None = None
    memory: dict[str, bytes] = field(default_factory=dict)
    drifts: list[Drift] = field(default_factory=list)

    def set_progress(self, **values: Any) -> None:
        self.progress = replace(self.progress, **values)

    def add_progress(self, **amounts: int) -> None:
        self.set_progress(**{name: getattr(self.progress, name) + amount for name, amount in amounts.items()})

    def traffic_since(self, before: Progress) -> Traffic:
        """A replay takes from the dead letters, and a rebuild may take from the table. Neither counts."""
        landed = max(0, self.progress.landed - before.landed)
        dead_lettered = max(0, self.progress.dead_lettered - before.dead_lettered)
        return Traffic(int(clock.time()), landed, dead_lettered, len(self.state.shape.columns))

    def hold_for(self, rejection: Rejection) -> Hold:
        """The open hold with this cause. Opening one is an event; adding to it is not."""
        open_holds = {
            each.rejection.key: each for each in self.holds.values() if each.state == HoldState.OPEN
        }
        causes = Counter(each.rejection.cause for each in open_holds.values())
        if rejection.key not in open_holds and causes[rejection.cause] >= MOST_HOLDS:
            rejection = overflow_rejection(rejection.cause)
        if rejection.key in open_holds:
            return open_holds[rejection.key]
        hold = Hold(self.reserve_hold(rejection.key), self.stream, rejection, clock.now())
        self.holds[hold.id] = hold
        self.events.append(hold_event(EventKind.HELD, hold, rejection.summary))
        return hold

    def dead_letter(self, groups: Iterable[tuple[Rejection, pa.Table]], *, published: bool = False) -> None:
        for rejection, messages in groups:
            hold = self.hold_for(rejection)
            self.keep(
                hold,
                list(pack(hold.id, messages, published=published)),
                set(numbers(messages, "partition").tolist()),
            )

    def keep(self, hold: Hold, chunks: Sequence[Packed], partitions: set[int]) -> None:
        records = hold.records + sum(chunk.records for chunk in chunks)
        self.holds[hold.id] = replace(hold, records=records, partitions=hold.partitions | partitions)
        self.letters += chunks


def hold_event(kind: EventKind, hold: Hold, summary: str, **details: Any) -> Event:
    rejection = hold.rejection
    about = {
        "status": rejection.status,
        "label": rejection.label,
        "fingerprint": rejection.key,
        "hold": hold.id,
    }
    drifted = rejection.alarm.details if rejection.alarm else {}
    return judged(kind, rejection.matrix, summary, **about | drifted | details)

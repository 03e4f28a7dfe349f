"""Gathers all that one commit will change, before any of it is written."""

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
from gate.decide.summaries import CURRENT_IS_OLDER
from gate.ledger import removed
from gate.ledger.dead_letters import PackedChunk, pack
from gate.ledger.records import (
    ArchivedFile,
    ErasedHashes,
    Hold,
    HoldState,
    IngestedFile,
    Progress,
    Removal,
    RemovedMessages,
    ReplayRecord,
)
from gate.model.messages import Batch, Bookmark, bookmarks, numbers
from gate.model.table import TableName
from registry import clock

# Once this many holds with one cause are open, all further rejections with that cause share one hold.
MOST_HOLDS = 100


@dataclass(frozen=True)
class Delivered:
    """How many messages became rows, became dead letters in each hold, or were an erased person's."""

    landed: int = 0
    held: Counter[int] = field(default_factory=Counter)
    erased: int = 0

    def __add__(self, other: "Delivered") -> "Delivered":
        return Delivered(self.landed + other.landed, self.held + other.held, self.erased + other.erased)


@dataclass
class PendingCommit:
    """The changes that one commit will make to the ledger and the table.

    `holds`: the stream's open holds as they will be, and those that close, by id.
    `alters_table`: whether the table and its views must be brought up to the shape.
    `released`, `retired`: the dead-letter chunks and the archive files that are no longer needed.
    `replacement`: a table that takes the place of the stream's, and its columns.
    `deleted`: the places of the rows to delete.
    `encoded`: what the sink has made of `rows` in advance.
    `forwarded`: what a split stream's types have committed just before.
    """

    stream: str
    state: StreamState
    progress: Progress
    holds: dict[int, Hold]
    reserve_hold: Callable[[str], int]
    rows: pa.Table | None = None
    alters_table: bool = False
    dead_letters: list[PackedChunk] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    archived: list[ArchivedFile] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    ingested: list[IngestedFile] = field(default_factory=list)
    replacement: tuple[TableName, LiveColumns] | None = None
    replay: ReplayRecord | None = None
    value_profiles: dict[str, bytes] = field(default_factory=dict)
    removed: list[RemovedMessages] = field(default_factory=list)
    hashes: list[ErasedHashes] = field(default_factory=list)
    deleted: pa.Table | None = None
    encoded: object = None
    forwarded: Delivered = field(default_factory=Delivered)

    @property
    def delivered(self) -> Delivered:
        erased = sum(
            len(removed.unpack(each.content)) for each in self.removed if each.cause == Removal.ERASED
        )
        own = Delivered(0 if self.rows is None else len(self.rows), erased=erased)
        held = (Delivered(0, Counter({each.hold: each.records})) for each in self.dead_letters)
        return sum(held, own + self.forwarded)

    def set_progress(
        self, topic_id: str | None, positions: dict[int, int], marks: dict[int, Bookmark] | None = None
    ) -> None:
        self.progress = replace(self.progress, topic_id=topic_id, positions=positions, bookmarks=marks or {})

    def advance(self, batch: Batch) -> None:
        """Move the stream's positions and bookmarks to the ends of a batch."""
        marks = self.progress.bookmarks | bookmarks(batch, batch.ends)
        self.set_progress(batch.topic_id, {**self.progress.positions, **batch.ends}, marks)

    def add_progress(self, **counts: int) -> None:
        """Add to some of the progress's counters, such as `consumed` and `landed`."""
        totals = {name: getattr(self.progress, name) + count for name, count in counts.items()}
        self.progress = replace(self.progress, **totals)

    def remove(self, cause: Removal, messages: pa.Table) -> None:
        """Count messages under their cause, and record them so that no rebuild lands them."""
        if len(messages):
            self.add_progress(**{cause.value: len(messages)})
            self.removed.append(removed.pack(cause, messages))

    def hold_for(self, rejection: Rejection) -> Hold:
        """Return the open hold for a rejection. If there is none, open one and log that."""
        open_holds = {
            each.rejection.key: each for each in self.holds.values() if each.state == HoldState.OPEN
        }
        causes = Counter(each.rejection.cause for each in open_holds.values())
        if rejection.key not in open_holds and causes[rejection.cause] >= MOST_HOLDS:
            rejection = overflow_rejection(rejection.cause)
        if rejection.key in open_holds:
            hold = open_holds[rejection.key]
            return replace(hold, rejection=hold.rejection.merged(rejection))
        if self.state.rules.current:
            rejection = replace(rejection, summary=f"{rejection.summary} {CURRENT_IS_OLDER}")
        hold = Hold(self.reserve_hold(rejection.key), self.stream, rejection, clock.now())
        self.holds[hold.id] = hold
        self.log_hold(EventKind.HELD, hold, rejection.summary)
        return hold

    def dead_letter(self, groups: Iterable[tuple[Rejection, pa.Table]], *, published: bool = False) -> None:
        for rejection, messages in groups:
            hold = self.hold_for(rejection)
            chunks = list(pack(hold.id, messages, published=published))
            self.add_to_hold(hold, chunks, set(numbers(messages, "partition").tolist()))

    def add_to_hold(self, hold: Hold, chunks: Sequence[PackedChunk], partitions: set[int]) -> None:
        records = hold.records + sum(chunk.records for chunk in chunks)
        self.holds[hold.id] = replace(hold, records=records, partitions=hold.partitions | partitions)
        self.dead_letters += chunks

    def log_hold(self, kind: EventKind, hold: Hold, summary: str, **details: Any) -> None:
        """Add an event about a hold, with the changes or the drifts that it is held for."""
        cause = hold.rejection
        about = {"status": cause.status, "label": cause.label, "fingerprint": cause.key, "hold": hold.id}
        drifts = cause.alarm.details if cause.alarm else {}
        self.events.append(judged(kind, cause.matrix, summary, **about | drifts | details))

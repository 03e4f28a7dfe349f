"""What the ledger stores. It is stored as JSON, so attribute names are permanent."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto

import msgspec

from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.model.table import Head, TableName
from registry.model.types import Value


class Progress(Value, frozen=True):
    """
    `table`: where the stream lands, or None if a loader owns its table.
    `positions`: the offset to read next in each partition of the topic with the id `topic_id`.
    `consumed`: messages so far, which is also the serial number of the next one.
    `files`: ingested files so far. Each is a partition with a negative number.
    `edits`: how often a person has changed what lands. A rebuild that is under way starts again.
    `configured_at`: when the config that was last applied had been read, in Unix time.
    """

    table: TableName | None = None
    topic_id: str | None = None
    positions: dict[int, int] = msgspec.field(default_factory=dict)
    consumed: int = 0
    landed: int = 0
    files: int = 0
    edits: int = 0
    configured_at: float = 0
    events: int = 0
    log_hash: str = ""

    @property
    def dead_lettered(self) -> int:
        return self.consumed - self.landed


class HoldState(StrEnum):
    OPEN = auto()
    APPROVED = auto()
    REPLAYED = auto()
    REJECTED = auto()
    REVOKED = auto()


class Hold(Value, frozen=True):
    """`records` are in it now, and came from `partitions`."""

    id: int
    stream: str
    rejection: Rejection = msgspec.field(name="refusal")
    opened_at: datetime
    state: HoldState = HoldState.OPEN
    records: int = 0
    partitions: frozenset[int] = frozenset()


class Logged(Value, frozen=True):
    """An event's JSON text, its place in the stream's log, and the hash of the log up to it."""

    number: int
    body: str
    hash: str


class Archived(Value, frozen=True):
    """An archive file of `records` consecutive messages. `written_at` is the newest one's, in Unix time."""

    name: str
    first_serial: int
    records: int
    size: int
    written_at: float

    @property
    def end(self) -> int:
        return self.first_serial + self.records


class Ingested(Value, frozen=True):
    """A file, known by its content, of which the first `records` have been consumed."""

    digest: str
    partition: int
    name: str
    records: int


class Traffic(Value, frozen=True):
    """What one commit adds to the table and to the dead letters, and the table's width. `at` is Unix time."""

    at: int
    landed: int
    dead_lettered: int
    columns: int


class Replay(Value, frozen=True):
    """The dead letters that landed in the commit after `follows`. `content` has their serial numbers."""

    follows: int
    first_serial: int
    last_serial: int
    content: bytes


class Entry(Value, frozen=True):
    """All the effects of one commit. `knowledge` is None if the stream learned nothing.

    `released` are chunks of dead letters that are no more, and `retired` are archive files.
    `memory` has the parts of what the value watch remembers that are replaced.
    """

    head: Head
    parent: Head
    progress: Progress
    state: StreamState | None = msgspec.field(name="knowledge", default=None)
    holds: tuple[Hold, ...] = ()
    events: tuple[Logged, ...] = ()
    released: tuple[int, ...] = ()
    archived: tuple[Archived, ...] = ()
    retired: tuple[str, ...] = ()
    ingested: tuple[Ingested, ...] = ()
    replay: Replay | None = None
    traffic: Traffic | None = None
    memory: dict[str, bytes] = msgspec.field(default_factory=dict)


@dataclass(frozen=True)
class LedgerSnapshot:
    """A stream as of its newest settled entry. `holds` are the open ones, by their refusal's key."""

    head: Head = field(default_factory=Head)
    progress: Progress = field(default_factory=Progress)
    state: StreamState | None = None
    state_id: str = ""
    holds: dict[str, Hold] = field(default_factory=dict)

    @property
    def paused(self) -> frozenset[int]:
        if not self.state or not self.state.rules.pause_on_hold:
            return frozenset()
        return frozenset(each for hold in self.holds.values() for each in hold.partitions if each >= 0)


def chained(previous_hash: str, body: str) -> str:
    return hashlib.sha256((previous_hash + body).encode()).hexdigest()


def to_json(value: Value) -> str:
    return msgspec.json.encode(value).decode()

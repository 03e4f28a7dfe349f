"""The values that the ledger stores. They are stored as JSON, so their encoded names are permanent."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto

import msgspec

from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.model.messages import Bookmark
from gate.model.table import Head, TableName
from registry.model.types import Value


class Receipt(Value, frozen=True):
    """Messages that the stream of an event type has taken from its split stream. `content` packs their ids.

    The ids are offsets in a `partition` that had had so many `moves`, or else dead letters' serial numbers.
    """

    partition: int | None
    moves: int
    first: int
    last: int
    content: bytes


class Progress(Value, frozen=True):
    """A stream's counters and positions, as of one commit.

    `table`: where the stream lands, or None if a loader owns its table.
    `positions`: the offset to read next in each partition of the topic with the id `topic_id`.
    `consumed`: the number of messages so far, which is also the serial number of the next message.
    `files`: the number of ingested files. Each file is a partition with a negative number.
    `edits`: how often a person has changed what lands. A new edit restarts a running rebuild.
    `configured_at`: the Unix time at which the last applied config was read.
    `bookmarks`: the last message that was consumed from each partition.
    `erased`, `expired`: the messages that are neither a row nor a dead letter, for each of these causes.
    `rows_expired_before`, `letters_expired_before`: a Unix time in milliseconds that is later than the
    timestamp of each expired row, and of each expired dead letter.
    `renamed_to`: the stream's new name, while it is being renamed. It takes no commit under this one.
    `moves`: how often a person has moved each partition's position, after which its offsets may repeat.
    `forwarded`: the dead letters that a replay has passed on to the streams of their event types.
    `receipts`: for the stream of an event type, what it has taken that may come again.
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
    bookmarks: dict[int, Bookmark] = msgspec.field(default_factory=dict)
    erased: int = 0
    expired: int = 0
    rows_expired_before: int = 0
    letters_expired_before: int = 0
    renamed_to: str | None = None
    moves: dict[int, int] = msgspec.field(default_factory=dict)
    forwarded: int = 0
    receipts: tuple[Receipt, ...] = ()

    @property
    def dead_lettered(self) -> int:
        return self.consumed - self.landed - self.erased - self.expired - self.forwarded


class HoldState(StrEnum):
    OPEN = auto()
    APPROVED = auto()
    REPLAYED = auto()
    REJECTED = auto()
    REVOKED = auto()
    ERASED = auto()


class Hold(Value, frozen=True):
    """The dead letters with one cause. `records` counts those still held, which came from `partitions`."""

    id: int
    stream: str
    rejection: Rejection = msgspec.field(name="refusal")
    opened_at: datetime
    state: HoldState = HoldState.OPEN
    records: int = 0
    partitions: frozenset[int] = frozenset()


class LoggedEvent(Value, frozen=True):
    """An event's number in the stream's change log, its JSON text, and the hash of the log up to it."""

    number: int
    body: str
    hash: str


class ArchivedFile(Value, frozen=True):
    """An archive file of `records` consecutive messages, less any that were erased.

    `written_at` is the newest's Unix time.
    """

    name: str
    first_serial: int
    records: int
    size: int
    written_at: float

    @property
    def end(self) -> int:
        return self.first_serial + self.records


class IngestedFile(Value, frozen=True):
    """An ingested file, identified by its content's digest. Its first `records` have been consumed.

    Its `size` is in bytes, and None if release 0.1.0 ingested it.
    """

    digest: str
    partition: int
    name: str
    records: int
    size: int | None = None


class Traffic(Value, frozen=True):
    """One commit's Unix time, its counts of rows and dead letters, and the table's number of columns."""

    at: int
    landed: int
    dead_lettered: int
    columns: int


class ReplayRecord(Value, frozen=True):
    """The dead letters that landed in the commit after `follows`. `content` packs their serial numbers."""

    follows: int
    first_serial: int
    last_serial: int
    content: bytes


class Removal(StrEnum):
    """Why a message is neither a row nor a dead letter of its stream."""

    ERASED = auto()
    EXPIRED = auto()
    FORWARDED = auto()


class RemovedMessages(Value, frozen=True):
    """Messages that a rebuild must leave out. `content` packs their serial numbers and places."""

    cause: Removal
    first_serial: int
    last_serial: int
    content: bytes


class ErasedHashes(Value, frozen=True):
    """The keyed hashes of some erased values of one field, or of one key that has several `paths`."""

    number: int
    paths: tuple[str, ...]
    content: bytes


class Entry(Value, frozen=True):
    """Everything that one commit changes in the ledger.

    `state` is None if the stream's state is unchanged. `released` has the ids of the dead-letter chunks to
    delete, `retired` the names of the archive files to delete, and `value_profiles` the parts to replace.
    """

    head: Head
    parent: Head
    progress: Progress
    state: StreamState | None = msgspec.field(name="knowledge", default=None)
    holds: tuple[Hold, ...] = ()
    events: tuple[LoggedEvent, ...] = ()
    released: tuple[int, ...] = ()
    archived: tuple[ArchivedFile, ...] = ()
    retired: tuple[str, ...] = ()
    ingested: tuple[IngestedFile, ...] = ()
    replay: ReplayRecord | None = None
    traffic: Traffic | None = None
    value_profiles: dict[str, bytes] = msgspec.field(name="memory", default_factory=dict)
    removed: tuple[RemovedMessages, ...] = ()
    hashes: tuple[ErasedHashes, ...] = ()


@dataclass(frozen=True)
class LedgerSnapshot:
    """A stream as of its last settled entry. `holds` has the open holds, by their rejection's key."""

    head: Head = field(default_factory=Head)
    progress: Progress = field(default_factory=Progress)
    state: StreamState | None = None
    state_id: str = ""
    holds: dict[str, Hold] = field(default_factory=dict)

    @property
    def paused(self) -> frozenset[int]:
        """Return the Kafka partitions that open holds have paused."""
        if not self.state or not self.state.rules.pause_on_hold:
            return frozenset()
        return frozenset(each for hold in self.holds.values() for each in hold.partitions if each >= 0)


def next_log_hash(previous_hash: str, body: str) -> str:
    """Return the change log's hash after one more event."""
    return hashlib.sha256((previous_hash + body).encode()).hexdigest()


def to_json(value: Value) -> str:
    return msgspec.json.encode(value).decode()

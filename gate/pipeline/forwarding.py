"""Passes the messages of a split stream on to the streams of their event types, each exactly once."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.changelog.events import EventKind, judged
from gate.commit.pending import Delivered, PendingCommit
from gate.commit.plan import CommitBase
from gate.decide.event_types import place_types, shown, too_many_types
from gate.decide.state import StreamState
from gate.ledger import dead_letters, queries
from gate.ledger.database import Ledger
from gate.ledger.receipts import Source
from gate.ledger.records import LedgerSnapshot
from gate.model.event_types import type_stream_name
from gate.model.messages import Mask, unnumbered
from gate.model.table import CommitConflict
from gate.pipeline.decoding import DecodedBatch
from gate.pipeline.event_types import NO_TYPE, EventTypes, event_types
from gate.schemas.cache import SchemaCache
from registry.drift.policies import Status

if TYPE_CHECKING:
    from gate.pipeline.pipeline import Pipeline


class TypeStreams(Protocol):
    """The streams of one split stream's types, by their suffixes."""

    def pipeline(self, suffix: str) -> "Pipeline": ...

    def first_state(self, suffix: str, base: CommitBase) -> StreamState:
        """Return the state in which a type starts, with its contract if it has one."""


class Forwarded(NamedTuple):
    """The batch of messages that the split stream has `kept`, and what became of the others."""

    kept: DecodedBatch
    delivered: Delivered = Delivered()


class _Overtaken(Exception):
    """The split stream has committed since its messages were chosen, so some may be dealt with."""


class Forwarder:
    """Runs inside the split stream's commit, which moves its position only after every type has committed."""

    def __init__(self, stream: str, ledger: Ledger, schemas: SchemaCache, types: TypeStreams) -> None:
        self._stream = stream
        self._ledger = ledger
        self._schemas = schemas
        self._types = types

    def untyped(self, batch: DecodedBatch, state: StreamState) -> DecodedBatch:
        """Return the messages that the split stream would judge itself."""
        if not state.rules.split:
            return batch
        return batch.filter(np.equal(event_types(batch.messages, self._schemas, state.rules).codes, NO_TYPE))

    def forward(self, batch: DecodedBatch, base: CommitBase, hold: int | None = None) -> Forwarded:
        """Commit each message that has a type to that type's stream, unless some type has it already.

        With a `hold`, the messages are its dead letters. A type that would pass the cap is kept, and held.
        """
        if not (base.state.rules.split or base.state.was_split):
            return Forwarded(batch)
        messages, approval = batch.messages, None if hold is None else base.state.approval_of(hold)
        approved = approval.event_types if approval else ()
        snapshots = self._snapshots()
        source = self._source(base, snapshots, is_replay=hold is not None)
        fresh = np.ones(len(messages), bool)
        for each in snapshots.values():
            fresh &= ~source.received(messages, each.progress.receipts)
        found = event_types(messages, self._schemas, base.state.rules)
        arriving = _arriving(found, fresh)
        known = {suffix: each.state.event_type if each.state else None for suffix, each in snapshots.items()}
        placed = place_types(arriving, known, split, approved) if (split := base.state.rules.split) else {}
        kept, delivered = fresh.copy(), Delivered()
        for name, suffix in placed.items():
            own = fresh & (found.codes == arriving[name])
            try:
                pending = self._send(name, suffix, messages.filter(own), source, base)
            except _Overtaken:
                raise CommitConflict(f"{self._stream} has moved on") from None
            kept &= ~own
            delivered += pending.delivered if pending else Delivered()
        withheld = None
        if len(placed) < len(arriving):
            rejection = too_many_types(each for each in arriving if each not in placed)
            withheld = rejection, np.flatnonzero(found.codes[kept] != NO_TYPE)
        return Forwarded(DecodedBatch.undecoded(messages.filter(kept), withheld), delivered)

    def _snapshots(self) -> dict[str, LedgerSnapshot]:
        """Return each type's ledger row, by its suffix, after settling any commit that a crash has left."""
        prefix = type_stream_name(self._stream, "")
        with self._ledger.reading() as connection:
            # In this order, a commit that settles meanwhile is seen one way or the other.
            unsettled, names = queries.unsettled(connection), queries.stream_names(connection)
        found = {}
        for name in (each for each in names if each.startswith(prefix)):
            committer = self._types.pipeline(suffix := name.removeprefix(prefix)).committer
            found[suffix] = committer.settle().snapshot if name in unsettled else committer.snapshot()
        return found

    def _source(self, base: CommitBase, snapshots: dict[str, LedgerSnapshot], *, is_replay: bool) -> Source:
        progress = base.snapshot.progress
        replays = [r for each in snapshots.values() for r in each.progress.receipts if r.partition is None]
        first, last = min((r.first for r in replays), default=0), max((r.last for r in replays), default=-1)
        with self._ledger.reading() as connection:
            files = queries.ingested_records(connection, self._stream) if progress.files else {}
            held = dead_letters.serials_between(connection, self._stream, first, last + 1)
        return Source(progress.positions | files, progress.moves, held, range(first, last + 1), is_replay)

    def _send(
        self, name: str, suffix: str, messages: pa.Table, source: Source, split: CommitBase
    ) -> PendingCommit | None:
        pipeline, head = self._types.pipeline(suffix), split.snapshot.head
        decoded = pipeline.decode(unnumbered(messages))  # The type's stream has serials of its own.

        def prepare(base: CommitBase) -> PendingCommit | None:
            # The type's receipts are complete only as long as the split stream is still at this head.
            with self._ledger.reading() as connection:
                if queries.head(connection, self._stream) != head or base.state.event_type not in (
                    None,
                    name,
                ):
                    raise _Overtaken
            receipts = base.snapshot.progress.receipts
            if (received := source.received(messages, receipts)).all():
                return None
            if base.snapshot.state is None:
                base = dataclasses.replace(base, state=self._types.first_state(suffix, base))
            if (erasures := split.state.erasures) and base.state.erasures is None:
                inherited = replace(erasures, inherited=erasures.count, is_unfinished=False)
                base = dataclasses.replace(base, state=replace(base.state, erasures=inherited))
            own = decoded.filter(~received) if received.any() else decoded
            pending = pipeline.ingest(own, base, all_or_nothing=False)
            pending.progress = replace(pending.progress, receipts=source.with_messages(receipts, messages))
            if base.state.event_type is None:
                pending.state = replace(pending.state, event_type=name)
                summary = (
                    f"{self._stream} has a new event type, `{shown(name)}`, for {pipeline.stream.table}."
                )
                event = judged(
                    EventKind.NEW_TYPE, None, summary, status=Status.NON_BREAKING, type=shown(name)
                )
                pending.events.insert(0, event)
            return pending

        return pipeline.committer.commit(prepare)


def _arriving(found: EventTypes, fresh: Mask) -> dict[str, int]:
    """Return the code of each type that the fresh messages have, in the order of their arrival."""
    codes, firsts = np.unique(found.codes[fresh], return_index=True)
    return {found.names[code]: code for code in codes[np.argsort(firsts)].tolist() if code != NO_TYPE}

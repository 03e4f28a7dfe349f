"""Judges a hold's records again, a batch at a time. Running it again finishes an interrupted replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.archive_rewrite import delete_files, take_out_erased
from gate.actions.decisions import require_unchanged
from gate.changelog.events import EventKind
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.settings import BatchSettings
from gate.ledger import dead_letters, queries
from gate.ledger.dead_letters import Chunk
from gate.ledger.records import Hold, HoldState
from gate.model.table import CommitConflict
from gate.pipeline.pipeline import Pipeline
from gate.runtime.retry import retrying
from gate.services import Services
from registry.errors import InputError
from registry.wording import counted, listed

_MOST_CHUNKS = 500


@dataclass
class Replayed:
    """The result of a replay. `held` counts the records that are still dead letters, by their hold."""

    hold: int
    landed: int = 0
    held: dict[int, int] = field(default_factory=dict)
    erased: int = 0
    reminder: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        rest = listed([f"{counted(records, 'record')} in hold {hold}" for hold, records in self.held.items()])
        landed = f"{counted(self.landed, 'record')} of hold {self.hold} landed"
        if self.erased:
            landed += f"; dropped: {counted(self.erased, 'record')} of an erased person"
        return (f"{landed}; still held: {rest}." if rest else f"{landed}.") + self.reminder


def find_hold(services: Services, id_: int) -> Hold:
    with services.ledger.reading() as connection:
        hold = queries.find_hold(connection, id_)
    if hold is None:
        raise InputError(f"There is no hold {id_}. `driftgate holds` lists the open ones.")
    return hold


def unfinished_hold(services: Services, id_: int) -> Hold:
    """Return a hold that is open, or that was rejected and still has its records. Raise for any other."""
    hold = find_hold(services, id_)
    if hold.state != HoldState.OPEN and not hold.records:
        raise InputError(
            f"Hold {id_} is {hold.state}, and has no records left. `driftgate holds` lists the open ones."
        )
    return hold


def _records(chunks: Sequence[Chunk]) -> int:
    return sum(chunk.records for chunk in chunks)


def held_messages(services: Services, chunks: Sequence[Chunk]) -> pa.Table:
    with services.ledger.reading() as connection:
        messages = dead_letters.read(connection, [chunk.id for chunk in chunks])
    if messages is None or len(messages) != _records(chunks):
        raise CommitConflict("another replay has taken these records")
    return messages.drop_columns("reason")


def batches(chunks: Sequence[Chunk], limits: BatchSettings) -> Iterator[list[Chunk]]:
    batch: list[Chunk] = []
    records = size = 0
    for chunk in chunks:
        batch.append(chunk)
        records, size = records + chunk.records, size + chunk.size
        if limits.reached_by(records, size) or len(batch) == _MOST_CHUNKS:
            yield batch
            batch, records, size = [], 0, 0
    if batch:
        yield batch


def replay(services: Services, id_: int, actor: Actor) -> Replayed:
    require_unchanged(services, id_, actor.seen)
    hold = unfinished_hold(services, id_)
    return _Replay(services, services.pipeline(services.stream(hold.stream)), id_, actor).run()


class _Replay:
    def __init__(self, services: Services, pipeline: Pipeline, id_: int, actor: Actor) -> None:
        self._services = services
        self._pipeline = pipeline
        self._actor = actor
        self._result = Replayed(id_)
        self._decode = lru_cache(1)(lambda chunks: pipeline.read(held_messages(services, chunks)))

    def run(self) -> Replayed:
        result, commit = self._result, self._pipeline.committer.commit
        # A worker may add to the hold meanwhile. Go round again, unless records went back into this hold.
        while result.hold not in result.held and (chunks := self._chunks()):
            with self._services.progress_bar(f"Replaying hold {result.hold}", _records(chunks)) as advance:
                for batch in batches(chunks, self._services.config.batch):
                    if pending := retrying(partial(commit, partial(self._judge, batch))):
                        delete_files(self._services, pending.retired)
                        result.landed += pending.delivered.landed
                        result.erased += pending.delivered.erased
                        result.held = dict(Counter(result.held) + pending.delivered.held)
                    advance(_records(batch))
        retrying(partial(commit, self._finish))
        return result

    def _chunks(self) -> list[Chunk]:
        with self._services.ledger.reading() as connection:
            return dead_letters.of_hold(connection, self._result.hold)

    def _judge(self, batch: list[Chunk], base: CommitBase) -> PendingCommit | None:
        require_unchanged(self._services, self._result.hold, self._actor.seen)
        wanted = {chunk.id for chunk in batch}
        chunks = tuple(chunk for chunk in self._chunks() if chunk.id in wanted)
        if not chunks:
            return None
        hold, published = find_hold(self._services, self._result.hold), all(each.published for each in chunks)
        pending = self._pipeline.replay(self._decode(chunks), hold, base, published=published)
        pending.released += (chunk.id for chunk in chunks)
        take_out_erased(self._services, pending)
        return pending

    def _finish(self, base: CommitBase) -> PendingCommit:
        if not (self._result.landed or self._result.held):
            require_unchanged(self._services, self._result.hold, self._actor.seen)
        hold = find_hold(self._services, self._result.hold)
        pending = self._pipeline.committer.new_pending(base)
        if base.state.revoked and self._pipeline.stream.settings.managed:
            self._result.reminder = (
                f" A revoked approval's rows remain until `driftgate rebuild {hold.stream}`."
            )
        if not hold.records:
            closed = HoldState.APPROVED if base.state.approval_of(hold.id) else HoldState.REPLAYED
            pending.holds[hold.id] = replace(hold, state=closed)
        pending.log_hold(EventKind.REPLAYED, hold, self._result.summary, **self._actor.details)
        return pending

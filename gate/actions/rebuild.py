"""Rebuilds a table from the raw archive: builds it aside, catches up, then swaps in one commit."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from gate.actions.actor import Actor
from gate.archive import Archive
from gate.chain import Turn
from gate.decide import rebuilding, wording
from gate.decide.alterations import alterations
from gate.decide.decision import Situation
from gate.decide.refusal import Refusal
from gate.decide.shape import Shape
from gate.decide.table import TableName
from gate.effects import Effects
from gate.events import EventKind, judged
from gate.ledger import letters, queries
from gate.ledger.letters import Packed
from gate.ledger.records import Archived
from gate.lessons import Lessons
from gate.messages import numbers
from gate.services import Services
from gate.sinks.base import AlterationRefused, Commit, Conflict, Head, RowsRefused
from gate.sinks.sql.quoting import qualified
from gate.streams import Stream
from gate.triage.batch import Outcome, Triage
from gate.triage.sorting import Obstructed
from registry.errors import InputError, UnavailableError
from registry.model.schema import digest

_ATTEMPTS = 3


@dataclass(frozen=True)
class Rebuilt:
    """`held` has the number of rows that are dead letters now, by hold."""

    stream: str
    landed: int
    held: dict[int, int]
    summary: str


@dataclass(frozen=True)
class Options:
    """With `trust_ledger`, the table is replaced even if it disagrees with the ledger, or is gone."""

    without: Collection[str] = ()
    with_: Collection[str] = ()
    trust_ledger: bool = False


class _Overtaken(Exception):
    """Someone approved, replayed or applied something that the table built so far does not reflect."""


def rebuild(services: Services, stream: Stream, options: Options, actor: Actor) -> Rebuilt:
    if services.archive is None:
        raise InputError("A rebuild needs the raw archive, and the config has `raw: false`.")
    sink, prefix = services.sink, f"_rebuild_{digest(stream.name)[:12]}_"
    for abandoned in sink.tables(stream.table.schema):
        if abandoned.name.startswith(prefix):
            sink.drop(abandoned)
    for _ in range(_ATTEMPTS):
        aside = TableName(stream.table.schema, prefix + uuid.uuid4().hex[:8])
        try:
            with suppress(_Overtaken):
                return _Rebuild(services, services.archive, stream, aside, options).run(actor)
        finally:
            with suppress(UnavailableError):  # The next rebuild drops it.
                sink.drop(aside)
    raise UnavailableError(
        f"Stream {stream.name} kept being changed by other commands. Try again when they end."
    )


@dataclass
class _Held:
    refusal: Refusal
    chunks: list[Packed] = field(default_factory=list)
    partitions: set[int] = field(default_factory=set)


class _Rebuild:
    def __init__(
        self, services: Services, archive: Archive, stream: Stream, aside: TableName, options: Options
    ) -> None:
        self._services, self._archive, self._aside, self._options = services, archive, aside, options
        self._pipeline = pipeline = services.pipeline(stream)
        self._triage = Triage(pipeline.writers)
        self._first = pipeline.chain.settle(trust_ledger=options.trust_ledger)
        if self._first.standing.knowledge is None:
            raise InputError(
                f"The ledger knows nothing of stream {stream.name}, so there is nothing to rebuild."
            )
        self._knowledge = rebuilding.at_start(self._first.knowledge, options.without, options.with_)
        self._state = services.sink.read(aside)
        self._held: dict[str, _Held] = {}
        self._next_serial = self._landed = 0

    def run(self, actor: Actor) -> Rebuilt:
        chain, trust = self._pipeline.chain, self._options.trust_ledger
        chain.advance(self._refuse_losses, trust_ledger=trust)
        for _ in range(
            2
        ):  # Workers go on meanwhile. The second round leaves little for the swap to catch up.
            self._catch_up(chain.settle(trust_ledger=trust))
        effects = chain.advance(lambda turn: self._swap(turn, actor), trust_ledger=trust)
        assert effects is not None
        held = {effects.hold_for(each.refusal).id: _count(each.chunks) for each in self._held.values()}
        return Rebuilt(chain.stream.name, self._landed, held, effects.events[-1].summary)

    def _refuse_losses(self, turn: Turn) -> None:
        stream, progress = self._pipeline.stream, turn.standing.progress
        with self._services.ledger.reading() as connection:
            gaps = _gaps(queries.archived(connection, stream.name), progress.consumed)
            missing = sum(
                end - first - len(letters.serials_between(connection, stream.name, first, end))
                for first, end in gaps
            )
        if missing:
            raise InputError(
                f"A rebuild would lose {wording.counted(missing, 'row')} of {stream.table}: their messages "
                "have expired from the raw archive, or came while it was off. The table is unchanged."
            )
        if turn.live is None or self._options.trust_ledger:
            return
        own = {column.name for column in turn.knowledge.shape.table_columns}
        foreign = [f"the column `{column.name}`" for column in turn.live if column.name not in own]
        with self._services.sink.query(f"SELECT count(*) FROM {qualified('duckdb', stream.table)}") as result:
            surplus = result.read_all()[0][0].as_py() - progress.landed
        if self._services.sink.read(stream.table) != turn.table:
            raise Conflict("rows were added while they were counted")
        if foreign := foreign + [wording.counted(surplus, "row")] * (surplus > 0):
            raise InputError(
                f"A rebuild would lose {wording.listed(foreign)} of {stream.table}, "
                "which did not come through "
                "the gate. Copy what you need, then run it again with --trust-ledger."
            )

    def _catch_up(self, turn: Turn) -> None:
        if turn.standing.progress.edits != self._first.standing.progress.edits:
            raise _Overtaken
        end = turn.standing.progress.consumed
        while self._next_serial < end:
            if len(messages := self._next_messages(end)):
                self._append(messages, turn)

    def _next_messages(self, end: int) -> pa.Table:
        """The next archived messages that are rows. Those that are dead letters stay so."""
        name, first, limits = self._pipeline.stream.name, self._next_serial, self._services.config.batch
        tables: list[pa.Table] = []
        with self._services.ledger.reading() as connection:
            files = queries.archived(connection, name, first, limit=1000)
        self._next_serial = end if not files else first
        for file in files:
            tables.append(self._archive.read(file.name))
            self._next_serial = min(file.end, end)
            if (
                file.end >= end
                or sum(map(len, tables)) >= limits.records
                or sum(each.nbytes for each in tables) >= limits.megabytes * 2**20
            ):
                break
        if not tables:
            return pa.table({})
        with self._services.ledger.reading() as connection:
            dead = letters.serials_between(connection, name, first, self._next_serial)
        messages = pa.concat_tables(tables)
        serials = numbers(messages, "serial")
        return messages.filter((serials >= first) & (serials < end) & ~np.isin(serials, dead))

    def _append(self, messages: pa.Table, turn: Turn) -> None:
        outcome = self._store(messages, turn)
        self._knowledge = outcome.knowledge
        self._landed += len(outcome.landed)
        for refusal, dead in outcome.dead_letters:
            held = self._held.setdefault(refusal.key, _Held(refusal))
            held.chunks += letters.pack(0, dead, published=False)
            held.partitions.update(np.unique(numbers(dead, "partition")).tolist())

    def _store(self, messages: pa.Table, turn: Turn) -> Outcome:
        lessons = Lessons()
        situation = Situation(
            datetime.now(UTC),
            self._knowledge,
            self._state.columns,
            lessons.obstacles,
            frozenset(
                each.refusal.exploding for each in self._held.values() if each.refusal.exploding is not None
            ),
            caps_lifted=not any(each.lifts_caps for each in turn.knowledge.revoked),
            rebuilding=True,
            former_names=rebuilding.column_names(turn.knowledge),
        )
        while True:
            try:
                outcome = self._triage.sort(messages, situation, lessons.refused_rows(messages))
                self._commit_aside(outcome.knowledge.shape, outcome.rows)
                return outcome
            except Obstructed as error:
                lessons.obstacles.append(error.obstacle)
            except (AlterationRefused, RowsRefused) as error:
                if isinstance(error, AlterationRefused) and not error.lossy:
                    raise InputError(f"The new table cannot be built: {error.reason}") from None
                lessons.learn(error, outcome.knowledge.shape, numbers(messages, "serial")[outcome.landed])

    def _commit_aside(self, shape: Shape, rows: pa.Table | None) -> None:
        state = self._state
        altering = alterations(state.columns, shape.table_columns)
        try:
            self._state = self._services.sink.commit(
                Commit(self._aside, state, Head(state.head.number + 1, uuid.uuid4().hex), altering, rows)
            )
        except Conflict:
            raise InputError(
                f"Another rebuild of {self._pipeline.stream.name} has begun, so this one stops."
            ) from None

    def _swap(self, turn: Turn, actor: Actor) -> Effects:
        table, progress = self._pipeline.stream.table, turn.standing.progress
        if turn.lessons.obstacles:
            raise InputError(
                f"{table} cannot be replaced: {turn.lessons.obstacles[0].reason}. It is unchanged."
            )
        self._catch_up(turn)
        held = sum(_count(each.chunks) for each in self._held.values())
        if self._landed + held != progress.landed:
            raise InputError(
                f"The raw archive has {self._landed + held:,} of the {progress.landed:,} rows of {table}, "
                "so the table is unchanged. Files may have expired meanwhile."
            )
        effects = self._pipeline.chain.begin(turn)
        effects.knowledge = rebuilding.at_end(self._knowledge, turn.knowledge)
        self._commit_aside(effects.knowledge.shape, None)
        effects.replacement, effects.reshapes = (self._aside, self._state.columns), True
        effects.advance(landed=self._landed, edits=progress.edits + 1)
        for each in self._held.values():
            hold = effects.hold_for(each.refusal)
            effects.keep(hold, [chunk._replace(hold=hold.id) for chunk in each.chunks], each.partitions)

        gone = [
            f"`{path}`"
            for path in turn.knowledge.shape.by_path
            if path not in effects.knowledge.shape.by_path
        ]
        summary = (
            f"{actor.by} rebuilt {table} from the raw archive with {wording.counted(self._landed, 'row')}"
        )
        summary += f", without {wording.listed(gone)}" if gone else ""
        summary += f"; {held:,} more are held again." if held else "."
        ddl = self._pipeline.statements(alterations(None, effects.knowledge.shape.table_columns))
        effects.events.append(judged(EventKind.REBUILT, None, summary, ddl=ddl, **actor.details))
        return effects


def _count(chunks: list[Packed]) -> int:
    return sum(chunk.records for chunk in chunks)


def _gaps(files: list[Archived], consumed: int) -> Iterator[tuple[int, int]]:
    """The ranges of serial numbers that no file has."""
    starts = [*(file.first_serial for file in files), consumed]
    ends = [0, *(file.end for file in files)]
    return (
        (end, min(start, consumed))
        for end, start in zip(ends, starts, strict=True)
        if end < min(start, consumed)
    )

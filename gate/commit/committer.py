"""The commit protocol. A stream is one chain of commits, and the sink's commit is the only deciding moment.

Whatever changes a stream goes through `Chain.advance`: batches, files, approvals, replays and rebuilds.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from msgspec.structs import replace

from gate.commit.pending import Effects
from gate.commit.sink_errors import Lessons
from gate.config.streams import Stream
from gate.decide.alterations import Live, Obstructed, alterations
from gate.decide.epochs import with_era
from gate.decide.state import Knowledge
from gate.decide.views import views
from gate.ledger import entries, queries
from gate.ledger.database import Ledger
from gate.ledger.records import Entry, Logged, Standing, chained
from gate.model.table import Conflict, Head, TableName
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, Sink, TableState
from registry import clock
from registry.errors import InputError, UnavailableError

log = logging.getLogger("driftgate")

_MOST_CONFLICTS = 50

# Is told of each settled commit, and of the seconds that it took.
Listener: TypeAlias = Callable[[Effects, float], None]


class Stopped(InputError):
    """Going on could lose messages or land them twice. The message says how a person can mend it."""


@dataclass(frozen=True)
class Turn:
    """The settled ledger and the table, at one head."""

    standing: Standing
    table: TableState
    knowledge: Knowledge
    lessons: Lessons = field(default_factory=Lessons)

    @property
    def live(self) -> Live:
        return self.table.columns


class Chain:
    """For a stream whose table a loader owns there is no `sink`, and the ledger's own commit decides."""

    def __init__(
        self, stream: Stream, ledger: Ledger, sink: Sink | None, run: str, listeners: Sequence[Listener] = ()
    ) -> None:
        self.stream = stream
        self._ledger = ledger
        self._sink = sink
        self._run = run
        self._listeners = listeners
        self._standing: Standing | None = None
        self._in_doubt = False

    def advance(
        self, prepare: Callable[[Turn], Effects | None], *, trust_ledger: bool = False
    ) -> Effects | None:
        """Commit what `prepare` returns, if anything. It is called again whenever the commit fails."""
        with self._ledger.locked(f"stream {self.stream.name}"):
            turn, conflicts = self.settle(trust_ledger=trust_ledger), 0
            while conflicts < _MOST_CONFLICTS:
                effects = None
                try:
                    if self._in_doubt and turn.live and turn.table.head == turn.standing.head:
                        # Staging more is pointless until the sink takes commits again.
                        self._commit(turn, self.begin(turn))
                        turn = self.settle(trust_ledger=trust_ledger)
                    if effects := prepare(turn):
                        self._commit(turn, effects)
                    return effects
                except Conflict:
                    turn, conflicts = self.settle(trust_ledger=trust_ledger), conflicts + 1
                except Obstructed as error:
                    turn.lessons.obstacles.append(error.obstacle)
                except (AlterationRefused, RowsRefused) as error:
                    effects = effects or self.begin(turn)
                    turn.lessons.learn(error, effects.knowledge.shape, effects.rows)
        raise UnavailableError(f"Other writers keep changing {self.stream.table}. Try again.")

    def settle(self, *, trust_ledger: bool = False) -> Turn:
        """Bring the ledger up to the sink's head. Raises `Stopped` if they disagree."""
        if self._sink is None:
            standing = self.standing()
            return self._turn(standing, TableState(standing.head, None))
        state = self._sink.read(self.stream.table)
        while True:
            if (standing := self.standing()).head != state.head:
                with self._ledger.writing() as connection:
                    entries.settle(connection, self.stream.name, state.head)
                standing = self.standing()
            problem = _disagreement(standing, state, self.stream.table)
            if problem is None:
                return self._turn(standing, state)
            # Another worker may have committed between the two looks.
            state, earlier = self._sink.read(self.stream.table), state
            if state == earlier:
                if trust_ledger:
                    return self._turn(standing, state)
                raise Stopped(
                    f"Stream {self.stream.name} is stopped: {problem} {_way_on(standing, self.stream)}"
                )

    def standing(self) -> Standing:
        """The settled ledger, which is one commit behind if a worker has just died."""
        with self._ledger.reading() as connection:
            self._standing = standing = queries.standing(connection, self.stream.name, self._standing)
        return standing

    def begin(self, turn: Turn) -> Effects:
        """Effects that change nothing yet."""
        holds = {hold.id: hold for hold in turn.standing.holds.values()}
        return Effects(self.stream.name, turn.knowledge, turn.standing.progress, holds, self._reserve_hold)

    def _turn(self, standing: Standing, state: TableState) -> Turn:
        return Turn(standing, state, standing.knowledge or Knowledge(self.stream.rules))

    def _reserve_hold(self, key: str) -> int:
        with self._ledger.writing() as connection:
            return entries.reserve_hold(connection, self.stream.name, key)

    def _commit(self, turn: Turn, effects: Effects) -> None:
        name, began = self.stream.name, clock.monotonic()
        commit = self._sink_commit(turn, effects) if self._sink else None
        entry = self._entry(turn, effects)
        with self._ledger.writing() as connection:
            entries.stage(connection, name, entry, effects.letters)
            if commit is None:
                entries.settle(connection, name, entry.head)
        if self._sink and commit:
            try:
                self._sink.commit(commit(head=entry.head))
            except UnavailableError:
                self._in_doubt = True
                raise
            self._in_doubt = False
            with self._ledger.writing() as connection:
                entries.settle(connection, name, entry.head)
        for event in effects.events:
            about = {"stream": name, "event": event.event, "event_id": event.id, "hold": event.hold}
            log.info("%s: %s", name, event.summary, extra=about)
        for listener in self._listeners:
            listener(effects, clock.monotonic() - began)

    def _sink_commit(self, turn: Turn, effects: Effects) -> "partial[Commit]":
        stream, knowledge = self.stream, effects.knowledge
        replacement, live = effects.replacement or (None, turn.live)
        commit = partial(Commit, stream.table, turn.table, rows=effects.rows, replacement=replacement)
        if not effects.reshapes and live is not None:
            return commit
        altering = alterations(live, knowledge.shape.table_columns)
        if not altering and knowledge is turn.knowledge and not replacement:
            return commit
        wanted = views(knowledge, stream.view_schema, stream.name)
        names = tuple(view.name for view in wanted)
        if names != knowledge.views:
            effects.knowledge = replace(knowledge, views=names)
        return partial(
            commit,
            alterations=altering,
            views=wanted,
            publish=names != knowledge.views
            or wanted != views(turn.knowledge, stream.view_schema, stream.name),
            retired_views=[name for name in knowledge.views if name not in names],
        )

    def _entry(self, turn: Turn, effects: Effects) -> Entry:
        standing, logged = turn.standing, []
        if not effects.replacement:
            effects.knowledge = with_era(
                effects.knowledge, turn.knowledge, standing.head.number, standing.progress.consumed
            )
        number, log_hash = standing.progress.events, standing.progress.log_hash
        for event in effects.events:
            body = event.model_copy(update={"stream": self.stream.name, "run": self._run}).model_dump_json()
            number, log_hash = number + 1, chained(log_hash, body)
            logged.append(Logged(number, body, log_hash))
        effects.advance(table=self.stream.table if self._sink else None, events=number, log_hash=log_hash)
        return Entry(
            # With the log's hash in the head, the sink vouches for the log.
            Head(max(standing.head.number, turn.table.head.number) + 1, f"{uuid.uuid4().hex}-{log_hash}"),
            standing.head,
            effects.progress,
            None if effects.knowledge is standing.knowledge else effects.knowledge,
            tuple(
                hold for hold in effects.holds.values() if hold is not standing.holds.get(hold.refusal.key)
            ),
            tuple(logged),
            tuple(effects.released),
            tuple(effects.archived),
            tuple(effects.retired),
            tuple(effects.ingested),
            traffic=effects.traffic_since(standing.progress),
            memory=effects.memory,
            replay=effects.replay,
        )


def _disagreement(standing: Standing, state: TableState, table: TableName) -> str | None:
    ours, theirs, landed_in = standing.head, state.head, standing.progress.table
    if landed_in is None and theirs == Head():
        return None
    if ours == theirs:
        return None if state.columns else f"the table {table} has been dropped."
    if landed_in not in (None, table):
        return f"the ledger has it in the table {landed_in}, and the config in {table}."
    suspect = "warehouse" if ours.number > theirs.number else "ledger"
    fate = "was deleted or is another one" if Head() in (ours, theirs) else "was restored from a backup"
    heads = f"the ledger is at commit {ours.number} and {table} at commit {theirs.number}"
    return f"{heads}, so the {suspect} {fate}."


def _way_on(standing: Standing, stream: Stream) -> str:
    if standing.knowledge is None:
        return (
            "Restore the ledger. If the stream was renamed, rename it back. To start again, "
            "give it a new `table`."
        )
    return (
        f"Restore the two from the same moment, or run `driftgate rebuild {stream.name} --trust-ledger` "
        "to replace the table with what this ledger and its raw archive have."
    )

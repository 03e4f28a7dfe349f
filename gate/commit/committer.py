"""The commit protocol. A stream is one chain of commits, and the sink's commit is the only deciding moment.

Whatever changes a stream goes through `Committer.advance`: batches, files, approvals, replays and rebuilds.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from msgspec.structs import replace

from gate.commit.pending import PendingCommit
from gate.commit.sink_errors import SinkErrors
from gate.config.streams import Stream
from gate.decide.alterations import AlterationBlocked, LiveColumns, alterations
from gate.decide.epochs import with_epoch
from gate.decide.state import StreamState
from gate.decide.views import views
from gate.ledger import entries, queries
from gate.ledger.database import Ledger
from gate.ledger.records import Entry, LedgerSnapshot, Logged, chained
from gate.model.table import CommitConflict, Head, TableName
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, Sink, TableState
from registry import clock
from registry.errors import InputError, UnavailableError

log = logging.getLogger("driftgate")

_MOST_CONFLICTS = 50

# Is told of each settled commit, and of the seconds that it took.
Listener: TypeAlias = Callable[[PendingCommit, float], None]


class Stopped(InputError):
    """Going on could lose messages or land them twice. The message says how a person can mend it."""


@dataclass(frozen=True)
class CommitBase:
    """The settled ledger and the table, at one head."""

    snapshot: LedgerSnapshot
    table: TableState
    state: StreamState
    sink_errors: SinkErrors = field(default_factory=SinkErrors)

    @property
    def live(self) -> LiveColumns:
        return self.table.columns


class Committer:
    """For a stream whose table a loader owns there is no `sink`, and the ledger's own commit decides."""

    def __init__(
        self, stream: Stream, ledger: Ledger, sink: Sink | None, run: str, listeners: Sequence[Listener] = ()
    ) -> None:
        self.stream = stream
        self._ledger = ledger
        self._sink = sink
        self._run = run
        self._listeners = listeners
        self._snapshot: LedgerSnapshot | None = None
        self._in_doubt = False

    def commit(
        self, prepare: Callable[[CommitBase], PendingCommit | None], *, trust_ledger: bool = False
    ) -> PendingCommit | None:
        """Commit what `prepare` returns, if anything. It is called again whenever the commit fails."""
        with self._ledger.locked(f"stream {self.stream.name}"):
            base, conflicts = self.settle(trust_ledger=trust_ledger), 0
            while conflicts < _MOST_CONFLICTS:
                pending = None
                try:
                    if self._in_doubt and base.live and base.table.head == base.snapshot.head:
                        # Staging more is pointless until the sink takes commits again.
                        self._commit(base, self.new_pending(base))
                        base = self.settle(trust_ledger=trust_ledger)
                    if pending := prepare(base):
                        self._commit(base, pending)
                    return pending
                except CommitConflict:
                    base, conflicts = self.settle(trust_ledger=trust_ledger), conflicts + 1
                except AlterationBlocked as error:
                    base.sink_errors.blocked_alterations.append(error.blocked_alteration)
                except (AlterationRefused, RowsRefused) as error:
                    pending = pending or self.new_pending(base)
                    base.sink_errors.record(error, pending.state.shape, pending.rows)
        raise UnavailableError(f"Other writers keep changing {self.stream.table}. Try again.")

    def settle(self, *, trust_ledger: bool = False) -> CommitBase:
        """Bring the ledger up to the sink's head. Raises `Stopped` if they disagree."""
        if self._sink is None:
            snapshot = self.snapshot()
            return self._turn(snapshot, TableState(snapshot.head, None))
        table_state = self._sink.read(self.stream.table)
        while True:
            if (snapshot := self.snapshot()).head != table_state.head:
                with self._ledger.writing() as connection:
                    entries.settle(connection, self.stream.name, table_state.head)
                snapshot = self.snapshot()
            problem = _disagreement(snapshot, table_state, self.stream.table)
            if problem is None:
                return self._turn(snapshot, table_state)
            # Another worker may have committed between the two looks.
            table_state, earlier = self._sink.read(self.stream.table), table_state
            if table_state == earlier:
                if trust_ledger:
                    return self._turn(snapshot, table_state)
                raise Stopped(
                    f"Stream {self.stream.name} is stopped: {problem} {_way_on(snapshot, self.stream)}"
                )

    def snapshot(self) -> LedgerSnapshot:
        """The settled ledger, which is one commit behind if a worker has just died."""
        with self._ledger.reading() as connection:
            self._snapshot = snapshot = queries.snapshot(connection, self.stream.name, self._snapshot)
        return snapshot

    def new_pending(self, base: CommitBase) -> PendingCommit:
        """Effects that change nothing yet."""
        holds = {hold.id: hold for hold in base.snapshot.holds.values()}
        return PendingCommit(self.stream.name, base.state, base.snapshot.progress, holds, self._reserve_hold)

    def _turn(self, snapshot: LedgerSnapshot, table_state: TableState) -> CommitBase:
        return CommitBase(snapshot, table_state, snapshot.state or StreamState(self.stream.rules))

    def _reserve_hold(self, key: str) -> int:
        with self._ledger.writing() as connection:
            return entries.reserve_hold(connection, self.stream.name, key)

    def _commit(self, base: CommitBase, pending: PendingCommit) -> None:
        name, began = self.stream.name, clock.monotonic()
        commit = self._sink_commit(base, pending) if self._sink else None
        entry = self._entry(base, pending)
        with self._ledger.writing() as connection:
            entries.stage(connection, name, entry, pending.letters)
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
        for event in pending.events:
            about = {"stream": name, "event": event.event, "event_id": event.id, "hold": event.hold}
            log.info("%s: %s", name, event.summary, extra=about)
        for listener in self._listeners:
            listener(pending, clock.monotonic() - began)

    def _sink_commit(self, base: CommitBase, pending: PendingCommit) -> "partial[Commit]":
        stream, state = self.stream, pending.state
        replacement, live = pending.replacement or (None, base.live)
        commit = partial(Commit, stream.table, base.table, rows=pending.rows, replacement=replacement)
        if not pending.reshapes and live is not None:
            return commit
        altering = alterations(live, state.shape.table_columns)
        if not altering and state is base.state and not replacement:
            return commit
        wanted = views(state, stream.view_schema, stream.name)
        names = tuple(view.name for view in wanted)
        if names != state.views:
            pending.state = replace(state, views=names)
        return partial(
            commit,
            alterations=altering,
            views=wanted,
            publish=names != state.views or wanted != views(base.state, stream.view_schema, stream.name),
            retired_views=[name for name in state.views if name not in names],
        )

    def _entry(self, base: CommitBase, pending: PendingCommit) -> Entry:
        snapshot, logged = base.snapshot, []
        if not pending.replacement:
            pending.state = with_epoch(
                pending.state, base.state, snapshot.head.number, snapshot.progress.consumed
            )
        number, log_hash = snapshot.progress.events, snapshot.progress.log_hash
        for event in pending.events:
            body = event.model_copy(update={"stream": self.stream.name, "run": self._run}).model_dump_json()
            number, log_hash = number + 1, chained(log_hash, body)
            logged.append(Logged(number, body, log_hash))
        pending.set_progress(
            table=self.stream.table if self._sink else None, events=number, log_hash=log_hash
        )
        return Entry(
            # With the log's hash in the head, the sink vouches for the log.
            Head(max(snapshot.head.number, base.table.head.number) + 1, f"{uuid.uuid4().hex}-{log_hash}"),
            snapshot.head,
            pending.progress,
            None if pending.state is snapshot.state else pending.state,
            tuple(
                hold for hold in pending.holds.values() if hold is not snapshot.holds.get(hold.rejection.key)
            ),
            tuple(logged),
            tuple(pending.released),
            tuple(pending.archived),
            tuple(pending.retired),
            tuple(pending.ingested),
            traffic=pending.traffic_since(snapshot.progress),
            memory=pending.memory,
            replay=pending.replay,
        )


def _disagreement(snapshot: LedgerSnapshot, table_state: TableState, table: TableName) -> str | None:
    ours, theirs, landed_in = snapshot.head, table_state.head, snapshot.progress.table
    if landed_in is None and theirs == Head():
        return None
    if ours == theirs:
        return None if table_state.columns else f"the table {table} has been dropped."
    if landed_in not in (None, table):
        return f"the ledger has it in the table {landed_in}, and the config in {table}."
    suspect = "warehouse" if ours.number > theirs.number else "ledger"
    fate = "was deleted or is another one" if Head() in (ours, theirs) else "was restored from a backup"
    heads = f"the ledger is at commit {ours.number} and {table} at commit {theirs.number}"
    return f"{heads}, so the {suspect} {fate}."


def _way_on(snapshot: LedgerSnapshot, stream: Stream) -> str:
    if snapshot.state is None:
        return (
            "Restore the ledger. If the stream was renamed, rename it back. To start again, "
            "give it a new `table`."
        )
    return (
        f"Restore the two from the same moment, or run `driftgate rebuild {stream.name} --trust-ledger` "
        "to replace the table with what this ledger and its raw archive have."
    )

"""The commit and settle steps. A stream is one chain of commits, and the sink's transaction decides each.

Every change to a stream goes through `Committer.commit`: batches, files, approvals, replays and rebuilds.
"""

import logging
import math
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeAlias

import pyarrow as pa

from gate.changelog.events import EventKind
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase, plan_commit
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.ledger import entries, queries
from gate.ledger.database import Ledger
from gate.ledger.locks import WAIT_SECONDS
from gate.ledger.records import LedgerSnapshot
from gate.model.table import CommitConflict, Head, TableName, WidenColumn
from gate.runtime.jobs import not_counted, renew_deadline
from gate.sinks.base import AlterationRefused, RowsRefused, Sink, TableState
from registry import clock
from registry.errors import DriftgateError, InputError, UnavailableError

log = logging.getLogger("driftgate")

_MOST_CONFLICTS = 50

# A function that is called with each settled commit and the seconds that it took.
Listener: TypeAlias = Callable[[PendingCommit, float], None]


class Stopped(InputError):
    """The stream has stopped, since going on could lose or repeat messages. The message gives the fix."""


class Committer:
    """Runs the commit protocol for one stream.

    If a loader owns the stream's table there is no `sink`, and the ledger's own transaction decides.
    """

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
        """Commit what `prepare` returns, if anything. After a conflict or a refusal, call `prepare` again."""
        with ExitStack() as lock:
            with not_counted(WAIT_SECONDS):  # A rebuild or another worker may hold it.
                lock.enter_context(self._ledger.locked(f"stream {self.stream.name}"))
            base, conflicts = self.settle(trust_ledger=trust_ledger), 0
            while conflicts < _MOST_CONFLICTS:
                pending = None
                renew_deadline()  # The ledger and the sink have just answered.
                try:
                    if self._in_doubt and base.live and base.table.head == base.snapshot.head:
                        # After a failure, try an empty commit first, so that failures fill no archive.
                        self._commit(base, self.new_pending(base))
                        base = self.settle(trust_ledger=trust_ledger)
                    if pending := prepare(base):
                        self._commit(base, pending)
                    return pending
                except CommitConflict:
                    base, conflicts = self.settle(trust_ledger=trust_ledger), conflicts + 1
                except (AlterationRefused, RowsRefused) as error:
                    pending = pending or self.new_pending(base)
                    base.sink_errors.record(error, pending.state, pending.rows)
        raise UnavailableError(f"Other writers keep changing {self.stream.table}. Try again.")

    def settle(self, *, trust_ledger: bool = False) -> CommitBase:
        """Bring the ledger up to the sink's head. Raises `Stopped` if they disagree."""
        if self._sink is None:
            snapshot = self._unless_renamed()
            return self._base(snapshot, TableState(snapshot.head, None))
        live = self._sink.read(self.stream.table)
        while True:
            if (snapshot := self._unless_renamed()).head != live.head:
                with self._ledger.writing() as connection:
                    entries.settle(connection, self.stream.name, live.head)
                snapshot = self._unless_renamed()
            problem = _disagreement(snapshot, live, self.stream.table)
            if problem is None:
                return self._base(snapshot, live)
            # Another worker may have committed since the table was read.
            live, earlier = self._sink.read(self.stream.table), live
            if live == earlier:
                if trust_ledger:
                    return self._base(snapshot, live)
                advice = _recovery_advice(snapshot, self.stream)
                raise Stopped(f"Stream {self.stream.name} is stopped: {problem} {advice}")

    def snapshot(self) -> LedgerSnapshot:
        """Read the stream from the ledger without settling. It is one commit behind after a crash."""
        with self._ledger.reading() as connection:
            self._snapshot = snapshot = queries.snapshot(connection, self.stream.name, self._snapshot)
        return snapshot

    def encode(self, base: CommitBase, rows: pa.Table) -> object:
        """Have the sink prepare rows for a table that is as in `base`. This needs no lock."""
        return self._sink.encode(self.stream.table, base.table, rows) if self._sink else None

    def new_pending(self, base: CommitBase) -> PendingCommit:
        """Start a commit that changes nothing yet."""
        holds = {hold.id: hold for hold in base.snapshot.holds.values()}
        return PendingCommit(self.stream.name, base.state, base.snapshot.progress, holds, self._reserve_hold)

    def _unless_renamed(self) -> LedgerSnapshot:
        """Read the stream from the ledger. Raises `Stopped` if it has another name by now."""
        snapshot, name = self.snapshot(), self.stream.name
        new_name = snapshot.progress.renamed_to
        if not snapshot.head.number:
            with self._ledger.reading() as connection:
                new_name = queries.new_name(connection, name)
        if new_name:
            raise Stopped(
                f"Stream {name} is stopped: it has been renamed to {new_name}. Use a config that has that "
                f"stream, with `renamed_from: {name}`. A new stream needs a name that none has had."
            )
        return snapshot

    def _base(self, snapshot: LedgerSnapshot, live: TableState) -> CommitBase:
        return CommitBase(snapshot, live, snapshot.state or StreamState(self.stream.rules))

    def _reserve_hold(self, key: str) -> int:
        with self._ledger.writing() as connection:
            return entries.reserve_hold(connection, self.stream.name, key)

    def _commit(self, base: CommitBase, pending: PendingCommit) -> None:
        name, began = self.stream.name, clock.monotonic()
        entry, commit = plan_commit(
            self.stream, base, pending, commit_id=uuid.uuid4().hex, run=self._run, now=clock.time()
        )
        with self._ledger.writing() as connection:
            entries.stage(connection, name, entry, pending.dead_letters)
            if commit is None:
                entries.settle(connection, name, entry.head)
        renew_deadline()
        if self._sink and commit:
            # A widening, a deletion or a refill reads every row, and only the sink can tell busy from silent.
            is_long = (
                commit.refill
                or commit.deleted is not None
                or any(isinstance(each, WidenColumn) for each in commit.alterations)
            )
            try:
                with not_counted(math.inf if is_long else 0):
                    self._sink.commit(commit)
            except DriftgateError:
                self._in_doubt = True
                raise
            self._in_doubt = False
            with self._ledger.writing() as connection:
                entries.settle(connection, name, entry.head)
        for event in pending.events:
            about = {"stream": name, "event": event.event, "event_id": event.id, "hold": event.hold}
            hold = f"hold {event.hold}: " if event.event == EventKind.HELD and event.hold else ""
            log.info("%s: %s%s", name, hold, event.summary, extra=about)
        for listener in self._listeners:
            listener(pending, clock.monotonic() - began)


def _disagreement(snapshot: LedgerSnapshot, live: TableState, table: TableName) -> str | None:
    """Say how the ledger and the table disagree, or return None if they are at the same commit."""
    ours, theirs, landed_in = snapshot.head, live.head, snapshot.progress.table
    if landed_in is None and theirs == Head():
        return None
    if ours == theirs:
        return None if live.columns else f"the table {table} has been dropped."
    if landed_in not in (None, table):
        return f"the ledger has it in the table {landed_in}, and the config in {table}."
    suspect = "warehouse" if ours.number > theirs.number else "ledger"
    fate = "was deleted or is another one" if Head() in (ours, theirs) else "was restored from a backup"
    heads = f"the ledger is at commit {ours.number} and {table} at commit {theirs.number}"
    return f"{heads}, so the {suspect} {fate}."


def _recovery_advice(snapshot: LedgerSnapshot, stream: Stream) -> str:
    if snapshot.state is None:
        return (
            "Restore the ledger. If the stream was renamed, rename it back. To start again, "
            "give it a new `table`."
        )
    return (
        f"Restore the two from the same moment, or run `driftgate rebuild {stream.name} --trust-ledger` "
        "to replace the table with what this ledger and its raw archive have."
    )

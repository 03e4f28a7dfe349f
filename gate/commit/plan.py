"""The plan step: works out what a commit writes to the ledger and to the sink. No I/O."""

import dataclasses
from dataclasses import dataclass, field

from msgspec.structs import replace

from gate.commit.pending import PendingCommit
from gate.commit.sink_errors import SinkErrors
from gate.config.streams import Stream
from gate.decide.alterations import LiveColumns, alterations, layout_of
from gate.decide.current import current_table
from gate.decide.epochs import with_epoch
from gate.decide.state import StreamState
from gate.decide.views import views
from gate.ledger.records import Entry, LedgerSnapshot, LoggedEvent, Traffic, next_log_hash
from gate.model.table import Head
from gate.sinks.base import Commit, TableState


@dataclass(frozen=True)
class CommitBase:
    """What a commit builds on: the settled ledger and the live table, both at the same head."""

    snapshot: LedgerSnapshot
    table: TableState
    state: StreamState
    sink_errors: SinkErrors = field(default_factory=SinkErrors)

    @property
    def live(self) -> LiveColumns:
        return self.table.columns


def plan_commit(
    stream: Stream, base: CommitBase, pending: PendingCommit, *, commit_id: str, run: str, now: float
) -> tuple[Entry, Commit | None]:
    """Return the ledger entry to stage, and the sink's transaction (None if a loader owns the table)."""
    snapshot, before, managed = base.snapshot, base.snapshot.progress, stream.settings.managed
    events, log_hash = [], before.log_hash
    origin = {"stream": stream.name, "run": run}
    origin |= {"split_from": stream.parent.name} if stream.parent else {}
    for number, event in enumerate(pending.events, before.events + 1):
        body = event.model_copy(update=origin).model_dump_json()
        log_hash = next_log_hash(log_hash, body)
        events.append(LoggedEvent(number, body, log_hash))
    # The head includes the log's hash, so that `log --verify` can check the log against the warehouse.
    head = Head(max(snapshot.head.number, base.table.head.number) + 1, f"{commit_id}-{log_hash}")

    commit, state = _sink_commit(stream, base, pending, head) if managed else (None, pending.state)
    if not pending.replacement:
        state = with_epoch(state, base.state, snapshot.head.number, before.consumed)
    table = stream.table if managed else None
    progress = replace(pending.progress, table=table, events=before.events + len(events), log_hash=log_hash)
    # A replay lowers the count of dead letters, and a rebuild may lower that of rows. Neither is traffic.
    landed, held = progress.landed - before.landed, progress.dead_lettered - before.dead_lettered
    entry = Entry(
        head,
        snapshot.head,
        progress,
        None if state is snapshot.state else state,
        tuple(each for each in pending.holds.values() if each is not snapshot.holds.get(each.rejection.key)),
        tuple(events),
        tuple(pending.released),
        tuple(pending.archived),
        tuple(pending.retired),
        tuple(pending.ingested),
        pending.replay,
        Traffic(int(now), max(0, landed), max(0, held), len(state.shape.columns)),
        pending.value_profiles,
        tuple(pending.removed),
        tuple(pending.hashes),
    )
    return entry, commit


def _sink_commit(
    stream: Stream, base: CommitBase, pending: PendingCommit, head: Head
) -> tuple[Commit, StreamState]:
    """Return the rows, DDL and views for the sink, and the state that names those views."""
    state = pending.state
    replacement, live = pending.replacement or (None, base.live)
    layout = layout_of(state.rules)
    commit = Commit(
        stream.table,
        base.table,
        head,
        rows=pending.rows,
        replacement=replacement,
        layout=layout,
        deleted=pending.deleted,
        encoded=pending.encoded,
    )
    if current := current_table(state):
        before = current if state is base.state else current_table(base.state)
        refill = replacement is not None or before is None or before.definition != current.definition
        commit = dataclasses.replace(commit, current=current, refill=refill or pending.deleted is not None)
    if not pending.alters_table and live is not None:
        return commit, state
    ddl = alterations(live, state.shape.table_columns)
    if not ddl and state is base.state and not replacement:
        return commit, state
    wanted = views(state, stream.view_schema, stream.name)
    names = tuple(view.name for view in wanted)
    commit = dataclasses.replace(
        commit,
        alterations=ddl,
        views=wanted,
        publish=names != state.views or wanted != views(base.state, stream.view_schema, stream.name),
        retired_views=[name for name in state.views if name not in names],
    )
    return commit, state if names == state.views else replace(state, views=names)

"""Rebuilds a table from the raw archive: fills a shadow table, catches up, then swaps in one commit."""

import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.archive_reader import ArchiveReader
from gate.actions.replay import replay
from gate.actions.shadow_table import ShadowTable
from gate.changelog.events import Event, EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.alterations import alterations
from gate.decide.epochs import untouched_epochs
from gate.decide.rebuild import at_end, at_start, starting_over, with_declared_types
from gate.decide.state import StreamState
from gate.model.table import CommitConflict, TableName
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.base import AlterationRefused, RowsRefused
from gate.sinks.sql.quoting import qualified
from registry import wording
from registry.errors import InputError, UnavailableError
from registry.model.schema import digest

_ATTEMPTS = 3


@dataclass(frozen=True)
class Rebuilt:
    """The result of a rebuild. `held` counts the rows that became dead letters, by hold."""

    stream: str
    landed: int
    held: dict[int, int]
    summary: str


@dataclass(frozen=True)
class Options:
    """How to rebuild. Rows land as before, unless judged `afresh` or they came after a revoked approval.

    With `trust_ledger`, the table is replaced even if it disagrees with the ledger, or is gone.
    """

    without: Collection[str] = ()
    with_: Collection[str] = ()
    afresh: bool = False
    trust_ledger: bool = False


class RebuildInvalidated(Exception):
    """Someone approved, replayed or applied something that the shadow table does not reflect."""


def rebuild(services: Services, stream: Stream, options: Options, actor: Actor) -> Rebuilt:
    if services.archive is None:
        raise InputError("A rebuild needs the raw archive, and the config has `raw: false`.")
    sink, prefix = services.sink, f"_rebuild_{digest(stream.name)[:12]}_"
    for abandoned in sink.tables(stream.table.schema):
        if abandoned.name.startswith(prefix):
            sink.drop(abandoned)
    for _ in range(_ATTEMPTS):
        name = TableName(stream.table.schema, prefix + uuid.uuid4().hex[:8])
        archive = ArchiveReader(services.ledger, services.archive, stream.name, services.config.batch)
        try:
            with suppress(RebuildInvalidated):
                return _Rebuild(services, stream, archive, name, options).run(actor)
        finally:
            with suppress(UnavailableError):  # The next rebuild drops it.
                sink.drop(name)
    raise UnavailableError(f"Other commands kept changing stream {stream.name}. Try again when they end.")


class _Rebuild:
    def __init__(
        self, services: Services, stream: Stream, archive: ArchiveReader, name: TableName, options: Options
    ) -> None:
        self._services = services
        self._sink, self._stream, self._archive, self._options = services.sink, stream, archive, options
        self._committer = services.committer(stream)
        self._shadow = ShadowTable(services.sink, name, services.router(stream))
        first = self._committer.settle(trust_ledger=options.trust_ledger)
        if first.snapshot.state is None:
            raise InputError(
                f"The ledger knows nothing of stream {stream.name}, so there is nothing to rebuild."
            )
        self._edits = first.snapshot.progress.edits
        # Rows from before this epoch land as they did, and the rest are judged again. None keeps all.
        self._kept_epochs = 0 if options.afresh or options.with_ else untouched_epochs(first.state)
        self._state = at_start(first.state, options.without, options.with_)
        self._starts_over = options.afresh and stream.rules.reading != first.state.rules.reading
        if self._starts_over:
            self._state = starting_over(self._state, stream.rules, load_contract(stream, services.registry))
        elif options.afresh:
            self._state = with_declared_types(self._state)

    def run(self, actor: Actor) -> Rebuilt:
        committer, trust = self._committer, self._options.trust_ledger
        outdated = list(committer.snapshot().holds.values()) if self._starts_over else []
        committer.commit(self._refuse_losses, trust_ledger=trust)
        for _ in range(2):  # Workers go on meanwhile. The second round leaves little for the swap.
            self._catch_up(committer.settle(trust_ledger=trust))
        pending = committer.commit(lambda base: self._swap(base, actor), trust_ledger=trust)
        assert pending is not None
        for hold in outdated:  # They were judged by the fields of the old `format` or `envelope`.
            replay(self._services, hold.id, actor)
        held = {pending.hold_for(each.rejection).id: each.records for each in self._shadow.held.values()}
        return Rebuilt(self._stream.name, self._shadow.landed, held, pending.events[-1].summary)

    def _refuse_losses(self, base: CommitBase) -> None:
        table, progress = self._stream.table, base.snapshot.progress
        if missing := self._archive.missing(progress.consumed):
            raise InputError(
                f"A rebuild would lose {wording.counted(missing, 'row')} of {table}: their messages "
                "have expired from the raw archive, or came while it was off. The table is unchanged."
            )
        if base.live is None or self._options.trust_ledger:
            return
        own = {column.name for column in base.state.shape.table_columns}
        foreign = [f"the column `{column.name}`" for column in base.live if column.name not in own]
        with self._sink.query(f"SELECT count(*) FROM {qualified('duckdb', table)}") as result:
            surplus = result.read_all()[0][0].as_py() - progress.landed
        if self._sink.read(table) != base.table:
            raise CommitConflict("rows were added while they were counted")
        if foreign := foreign + [wording.counted(surplus, "row")] * (surplus > 0):
            raise InputError(
                f"A rebuild would lose {wording.listed(foreign)} of {table}, which did not come through "
                "the gate. Copy what you need, then run it again with --trust-ledger."
            )

    def _catch_up(self, base: CommitBase) -> None:
        if base.snapshot.progress.edits != self._edits:
            raise RebuildInvalidated
        if self._kept_epochs is None:
            self._state = at_start(base.state, self._options.without, ())
        try:
            for messages in self._archive.read_until(base.snapshot.progress.consumed):
                self._land(messages, base)
        except (AlterationRefused, RowsRefused) as error:
            raise InputError(f"The new table cannot be built: {error}. The old one is unchanged.") from None

    def _land(self, messages: pa.Table, base: CommitBase) -> None:
        epochs = self._archive.epochs_of(messages, self._state.epochs)
        untouched = epochs < (np.inf if self._kept_epochs is None else self._kept_epochs)
        if untouched.any():
            self._shadow.land_as_before(messages.filter(untouched), epochs[untouched], self._state)
        if not untouched.all():
            self._state = self._shadow.land_afresh(messages.filter(~untouched), self._state, base.state)

    def _swap(self, base: CommitBase, actor: Actor) -> PendingCommit:
        table, progress, shadow = self._stream.table, base.snapshot.progress, self._shadow
        if base.sink_errors.blocked_alterations:
            reason = base.sink_errors.blocked_alterations[0].reason
            raise InputError(f"{table} cannot be replaced: {reason}. It is unchanged.")
        self._catch_up(base)
        found = shadow.landed + sum(each.records for each in shadow.held.values())
        if found != progress.landed:
            raise InputError(
                f"The raw archive has {found:,} of the {progress.landed:,} rows of {table}, "
                "so the table is unchanged. Files may have expired meanwhile."
            )
        pending = self._committer.new_pending(base)
        if self._starts_over:
            pending.state = replace(self._state, views=base.state.views)
        else:
            pending.state = at_end(self._state, base.state, self._kept_epochs)
        shadow.store(pending.state.shape)
        pending.replacement, pending.alters_table = (shadow.name, shadow.state.columns), True
        pending.add_progress(landed=shadow.landed - progress.landed, edits=1)
        for each in shadow.held.values():
            hold = pending.hold_for(each.rejection)
            chunks = [chunk._replace(hold=hold.id) for chunk in each.chunks]
            pending.add_to_hold(hold, chunks, each.partitions)
        pending.events.append(self._event(base.state, pending.state, progress.landed - shadow.landed, actor))
        return pending

    def _event(self, before: StreamState, after: StreamState, held: int, actor: Actor) -> Event:
        gone = [f"`{path}`" for path in before.shape.by_path if path not in after.shape.by_path]
        rows = wording.counted(self._shadow.landed, "row")
        summary = f"{actor.by} rebuilt {self._stream.table} from the raw archive with {rows}"
        summary += f", without {wording.listed(gone)}" if gone and not self._starts_over else ""
        summary += f"; held again: {wording.counted(held, 'row')}." if held else "."
        ddl = self._sink.statements(self._stream.table, alterations(None, after.shape.table_columns))
        return judged(EventKind.REBUILT, None, summary, ddl=ddl, **actor.details)

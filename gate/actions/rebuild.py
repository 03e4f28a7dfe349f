"""Rebuilds a table from the raw archive: fills a shadow table, catches up, then swaps in one commit."""

import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.actions import rebuild_checks
from gate.actions.actor import Actor
from gate.actions.apply import apply_once
from gate.actions.archive_reader import ArchiveReader
from gate.actions.archive_rewrite import delete_files, take_out_erased
from gate.actions.carry_over import CarryOver
from gate.actions.rename import due_renames
from gate.actions.replay import replay
from gate.actions.shadow_table import RebuildInvalidated, ShadowTable, shadow_prefix
from gate.actions.table_rows import purge
from gate.changelog.events import Event, EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.alterations import alterations
from gate.decide.apply_config import applied
from gate.decide.epochs import untouched_epochs
from gate.decide.protect import newly_hidden, no_longer_hashed, with_protection
from gate.decide.rebuild import at_end, at_start, starting_over, with_declared_types
from gate.decide.state import SchemaEpoch, StreamState
from gate.ledger.records import Removal
from gate.model.table import TableName
from gate.pipeline.personal_data import with_key_check
from gate.pipeline.value_checks import ValueChecks
from gate.runtime.progress import Advance
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.base import AlterationRefused, RowsRefused
from gate.transform.protected import Secrets
from registry import wording
from registry.errors import InputError, UnavailableError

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

    With `trust_ledger`, the table is replaced even if it disagrees with the ledger, or is gone. With
    `restore_deleted`, the rows that someone has deleted from it come back.
    """

    without: Collection[str] = ()
    with_: Collection[str] = ()
    afresh: bool = False
    trust_ledger: bool = False
    restore_deleted: bool = False


def rebuild(services: Services, stream: Stream, options: Options, actor: Actor) -> Rebuilt:
    if due_renames(services, stream.parent or stream):
        apply_once(services, stream.parent or stream)
    sink, prefix = services.sink, shadow_prefix(stream.name)
    sink.drop_shadows(stream.table, prefix)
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
    _advance: Advance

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
        rebuild_checks.refuse_unfinished_erasure(stream, first)
        self._first, self._deleted = first.snapshot.progress, 0
        self._carry_over = CarryOver(services, stream, first, archive, trusts_table=not options.trust_ledger)
        # Rows from before this epoch land as they did, and the rest are judged again. None keeps all.
        self._kept_epochs = 0 if options.afresh or options.with_ else untouched_epochs(first.state)
        self._state = at_start(self._protected(first.state), options.without, options.with_)
        self._starts_over = options.afresh and stream.rules.reading != first.state.rules.reading
        if self._starts_over:
            self._state = starting_over(self._state, stream.rules, load_contract(stream, services.registry))
        elif options.afresh:
            if no_longer_hashed(first.state, self._state):
                self._state = applied(
                    self._state, self._state.rules, load_contract(stream, services.registry)
                )
            self._state = with_declared_types(self._state)
        self._hides_originals = bool(self._state.unprotected)
        self._why_not_carried = self._obstacle_to_carrying(first)

    def run(self, actor: Actor) -> Rebuilt:
        committer, trust = self._committer, self._options.trust_ledger
        outdated = list(committer.snapshot().holds.values()) if self._starts_over else []
        committer.commit(self._check_table, trust_ledger=trust)
        with self._services.progress_bar(
            f"Rebuilding {self._stream.table}", self._first.landed
        ) as self._advance:
            self._catch_up(committer.settle(trust_ledger=trust))
            with self._carry_over.old_rows() as old_rows:
                # Workers go on meanwhile. This second round leaves little for the swap.
                self._catch_up(committer.settle(trust_ledger=trust))
                for rows in old_rows:
                    self._carry(rows)
                    self._advance(len(rows))
            pending = committer.commit(lambda base: self._swap(base, actor), trust_ledger=trust)
        assert pending is not None
        delete_files(self._services, pending.retired)
        if self._hides_originals or len(self._shadow.erased):  # Older snapshots of the table have them too.
            purge(self._services, self._stream)
        for hold in outdated:  # They were judged by the fields of the old `format` or `envelope`.
            replay(self._services, hold.id, actor)
        held = {pending.hold_for(each.rejection).id: each.records for each in self._shadow.held.values()}
        return Rebuilt(self._stream.name, self._shadow.landed, held, pending.events[-1].summary)

    def _protected(self, state: StreamState) -> StreamState:
        """Return a state with the config's `protect`. Only `afresh` can undo a hash, or change its key."""
        new = with_protection(state, self._stream.rules.protect)
        if not self._options.afresh and (unhashed := no_longer_hashed(state, new)):
            raise InputError(
                f"`protect` no longer hashes `{unhashed[0]}`. To land its originals, add --afresh."
            )
        new = replace(new, key_check=None) if self._options.afresh else new
        return with_key_check(new, Secrets(self._services.secrets(self._stream).key_for(new)))

    def _obstacle_to_carrying(self, first: CommitBase) -> str | None:
        """Say why a row that is not in the archive cannot stay as it is, if so."""
        old, new, kept = first.state, self._state, untouched_epochs(first.state)
        if self._starts_over:
            return "they cannot be read in another `format` or `envelope`"
        if no_longer_hashed(old, new) or (old.key_check and new.key_check not in (None, old.key_check)):
            return "their hashes cannot be undone"
        if kept is not None and self._archive.lacks_since(
            old.epochs[kept - 1] if kept else SchemaEpoch(0, 0), self._first.consumed
        ):
            return "those that came after a revoked approval cannot be judged again"
        return None

    def _check_table(self, base: CommitBase) -> None:
        if base.live is not None and not self._options.trust_ledger:
            may_restore = self._options.restore_deleted
            self._deleted = rebuild_checks.deleted_by_hand(
                self._sink, self._stream, base, may_restore=may_restore
            )

    def _carry(self, rows: pa.Table) -> None:
        if self._why_not_carried:
            raise rebuild_checks.unarchived_error(self._stream, self._why_not_carried)
        try:
            self._shadow.store(self._state.shape, self._carry_over.fitted(rows, self._state))
        except (AlterationRefused, RowsRefused) as error:
            raise InputError(f"The new table cannot be built: {error}. The old one is unchanged.") from None

    def _catch_up(self, base: CommitBase) -> None:
        if base.snapshot.progress.edits != self._first.edits:
            raise RebuildInvalidated
        if self._kept_epochs is None:
            self._state = at_start(self._protected(base.state), self._options.without, ())
        try:
            for messages in self._archive.read_until(base.snapshot.progress.consumed):
                if len(wanted := self._carry_over.unexpired(messages)):
                    self._land(wanted, base)
                    self._advance(len(wanted))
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
        held = sum(each.records for each in shadow.held.values())
        surplus = (found := shadow.landed + held + len(shadow.erased)) - progress.landed
        # Rows that have expired meanwhile are back until the next expiry. Some deleted ones may be gone.
        expired = progress.expired - (0 if self._options.trust_ledger else self._first.expired)
        if not -self._deleted <= surplus <= expired:
            raise InputError(
                f"The rebuild has found {found:,} of the {progress.landed:,} rows of {table}, so the table "
                "is unchanged. The others are not in the raw archive: they have expired from it, or came "
                "while it was off. If that was during the rebuild, stop the workers and try again."
            )
        pending = self._committer.new_pending(base)
        if self._starts_over:
            pending.state = replace(self._state, views=base.state.views)
        else:
            pending.state = at_end(self._state, self._protected(base.state), self._kept_epochs)
        if hidden := newly_hidden(base.state, pending.state):
            ValueChecks(self._stream, self._services.ledger).forget(hidden, pending)
        shadow.store(pending.state.shape)
        pending.replacement, pending.alters_table = (shadow.name, shadow.state.columns), True
        pending.add_progress(landed=shadow.landed - progress.landed, edits=1)
        pending.add_progress(expired=-max(surplus, 0), erased=-min(surplus, 0))
        pending.remove(Removal.ERASED, shadow.erased)
        take_out_erased(self._services, pending)
        for each in shadow.held.values():
            hold = pending.hold_for(each.rejection)
            chunks = [chunk._replace(hold=hold.id) for chunk in each.chunks]
            pending.add_to_hold(hold, chunks, each.partitions)
        pending.events.append(self._event(base.state, pending.state, held, actor))
        return pending

    def _event(self, before: StreamState, after: StreamState, held: int, actor: Actor) -> Event:
        gone = [f"`{path}`" for path in before.shape.by_path if path not in after.shape.by_path]
        rows = wording.counted(self._shadow.landed, "row")
        summary = f"{actor.by} rebuilt {self._stream.table} from the raw archive with {rows}"
        summary += f", without {wording.listed(gone)}" if gone and not self._starts_over else ""
        if carried := self._carry_over.count:
            summary += f"; carried over from the old table: {wording.counted(carried, 'row')}"
        summary += f"; held again: {wording.counted(held, 'row')}." if held else "."
        ddl = self._sink.statements(self._stream.table, alterations(None, after.shape.table_columns))
        return judged(EventKind.REBUILT, None, summary, ddl=ddl, **actor.details)

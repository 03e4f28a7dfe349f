"""Deletes a stream's rows, dead letters and audit snapshots once they are past its retention."""

import math
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from gate.actions.archive_maintenance import DAY_SECONDS, maintain_archive
from gate.actions.archive_rewrite import delete_files
from gate.actions.decisions import decisions
from gate.actions.replay import batches
from gate.actions.table_rows import read_rows
from gate.changelog.events import EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.load import Config
from gate.config.streams import Stream
from gate.current.expiry import needed_places
from gate.decide.current import current_table
from gate.ledger import audit_state, dead_letters, queries, removed
from gate.ledger.records import Hold, HoldState, Removal
from gate.model.places import PLACES, PlaceSet, milliseconds
from gate.model.shape import GATE_COLUMNS
from gate.runtime.jobs import not_counted
from gate.services import Services
from registry import clock
from registry.errors import InputError
from registry.wording import counted

_SETTINGS = ("keep_days", "raw_keep_days", "dead_letter_keep_days", "snapshot_keep_days")
_ROWS_AT_ONCE = 2_000_000
# Rows expire in steps of this share of `keep_days`, and at least daily, since each step reads the table.
_STEP = 1 / 24


class Expired(NamedTuple):
    rows: int
    dead_letters: int


def has_retention(config: Config, stream: Stream) -> bool:
    """Tell whether anything of a stream, or of one of its event types, ever expires."""
    days = (
        getattr(each, name)
        for each in (stream.settings, *stream.settings.types.values())
        for name in _SETTINGS
    )
    return any(each is not None for each in (config.raw_keep_days, *days))


def expire_now(services: Services, stream: Stream) -> Expired:
    """Expire all that is due, in the raw archive too."""
    with services.ledger.locked(f"upkeep {stream.name}"):
        delete_files(services, maintain_archive(services, stream))
        expired = expire(services, stream, in_steps=False)
        services.sink.maintain(stream.table)
    return expired


def expire(services: Services, stream: Stream, *, in_steps: bool = True) -> Expired:
    settings, now = stream.settings, clock.time()
    rows = letters = 0
    if settings.keep_days is not None:
        step = min(1, settings.keep_days * _STEP) * DAY_SECONDS * 1000
        before = int((now - settings.keep_days * DAY_SECONDS) * 1000)
        if not in_steps or before >= services.snapshot(stream).progress.rows_expired_before + step:
            rows = _expire_rows(services, stream, before)
    if settings.dead_letter_keep_days is not None:
        letters = _expire_dead_letters(services, stream, now - settings.dead_letter_keep_days * DAY_SECONDS)
    if services.snapshot(stream).progress.letters_expired_before:
        with services.ledger.writing() as connection:
            removed.forget_expired(connection, stream.name)
    if settings.snapshot_keep_days is not None:
        with services.ledger.writing() as connection:
            audit_state.expire(
                connection, now - settings.snapshot_keep_days * DAY_SECONDS, stream.table_names
            )
    return Expired(rows, letters)


def _expire_rows(services: Services, stream: Stream, before: int) -> int:
    committer, count = services.committer(stream), 0
    while before > 0 and (base := committer.settle()).live:
        with not_counted(math.inf):
            places = _old_places(services, stream, base, before)
        if not len(places) or not committer.commit(
            partial(_delete_rows, services, stream, base, places, before)
        ):
            break
        count += len(places)
        if len(places) < _ROWS_AT_ONCE:
            break
    return count


def _old_places(services: Services, stream: Stream, base: CommitBase, before: int) -> pa.Table:
    """Return the places of some of the rows to delete, or of all if they are few."""
    sink, current, needed = services.sink, current_table(base.state), PlaceSet()
    found, count = [PLACES.empty_table()], 0
    with read_rows(sink, stream.table, GATE_COLUMNS[:3], before) as parts:
        for number, places in enumerate(parts):
            if current and not number:
                waiting = any(not each.rejection.malformed for each in base.snapshot.holds.values())
                with read_rows(sink, stream.table, current.landing_columns) as everything:
                    needed.add(needed_places(everything, current, before, keep_deletes=waiting))
            found.append(places.filter(~needed.has(places)))
            if (count := count + len(found[-1])) >= _ROWS_AT_ONCE:
                break
    return pa.concat_tables(found)


def _delete_rows(
    services: Services, stream: Stream, read: CommitBase, places: pa.Table, before: int, base: CommitBase
) -> PendingCommit | None:
    was, now = read.snapshot.progress, base.snapshot.progress
    if base.sink_errors.blocked_alterations:
        reason = base.sink_errors.blocked_alterations[0].reason.rstrip(".")
        raise InputError(f"The old rows of {stream.table} cannot be deleted: {reason}.")
    is_erasing = base.state.erasures and base.state.erasures.is_unfinished
    if (was.edits, was.expired) != (now.edits, now.expired) or is_erasing:
        return None  # The next round reads the table again.
    pending = services.committer(stream).new_pending(base)
    pending.deleted = places
    pending.add_progress(landed=-len(places), expired=len(places))
    pending.progress = replace(pending.progress, rows_expired_before=max(before, now.rows_expired_before))
    summary = f"Deleted {counted(len(places), 'row')} of {stream.table}, past `keep_days`."
    pending.events.append(judged(EventKind.EXPIRED, None, summary, rows=len(places), dead_letters=0))
    return pending


def _expire_dead_letters(services: Services, stream: Stream, closed_before: float) -> int:
    with services.ledger.reading() as connection:
        closed = queries.list_holds(connection, stream.name, closed=True)
    committer, count = services.committer(stream), 0
    for hold in (each for each in closed if _is_due(services, each, closed_before)):
        left, prepare = hold.records, partial(_delete_dead_letters, services, stream, hold.id, closed_before)
        while left and (pending := committer.commit(prepare)):
            left = pending.holds[hold.id].records
        count += hold.records - left
    return count


def _is_due(services: Services, hold: Hold, closed_before: float) -> bool:
    """Tell whether a hold is closed and has records, and nobody has acted on it for long enough."""
    if hold.state == HoldState.OPEN or not hold.records:
        return False
    made = decisions(services, [hold.id])[hold.id]
    return (made[-1].at if made else hold.opened_at).timestamp() <= closed_before


def _delete_dead_letters(
    services: Services, stream: Stream, id_: int, closed_before: float, base: CommitBase
) -> PendingCommit | None:
    with services.ledger.reading() as connection:
        hold = queries.find_hold(connection, id_)
        chunks = next(batches(dead_letters.of_hold(connection, id_), services.config.batch), [])
        messages = dead_letters.read(connection, [each.id for each in chunks])
    if not (hold and messages and _is_due(services, hold, closed_before)):
        return None
    pending = services.committer(stream).new_pending(base)
    pending.released = [each.id for each in chunks]
    pending.holds[id_] = replace(hold, records=hold.records - len(messages))
    pending.remove(Removal.EXPIRED, messages)
    newest = max(int(milliseconds(messages).max()) + 1, pending.progress.letters_expired_before, 1)
    pending.progress = replace(pending.progress, letters_expired_before=newest)
    summary = f"Deleted {counted(len(messages), 'dead letter')} of hold {id_}, past `dead_letter_keep_days`."
    pending.events.append(
        judged(EventKind.EXPIRED, None, summary, hold=id_, rows=0, dead_letters=len(messages))
    )
    return pending

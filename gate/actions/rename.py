"""Renames a stream that has `renamed_from`: in the warehouse, and then in the ledger.

A commit under the old name first ends that name, so that no worker with an older config goes on. Each later
step may be repeated, so whoever applies the config next finishes an interrupted rename.
"""

import dataclasses
from functools import partial

from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.shadow_table import shadow_prefix
from gate.changelog.events import EventKind, judged
from gate.commit.committer import Stopped
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream, type_stream
from gate.ledger import queries, renames
from gate.ledger.records import LedgerSnapshot
from gate.model.current import Definition
from gate.model.event_types import type_stream_name
from gate.model.table import TableName
from gate.services import Services
from gate.sinks.base import AlterationRefused
from registry.errors import InputError


def due_renames(services: Services, stream: Stream) -> list[tuple[str, Stream]]:
    """Return each former name that the ledger still has, with its stream. Event types come first."""
    if (old := stream.settings.renamed_from) is None or stream.parent:
        return []
    names, prefix = services.read_ledger(queries.stream_names, list[str]()), type_stream_name(old, "")
    if old not in names:
        return []
    state = _snapshot(services, old).state
    types = [each for each in names if each.startswith(prefix)] if state and state.was_split else []
    due = [
        *((each, type_stream(services.config, stream, each.removeprefix(prefix))) for each in types),
        (old, stream),
    ]
    for name, each in due:
        _check(services, name, each)
    return due


def rename(services: Services, stream: Stream, actor: Actor) -> None:
    """Rename the stream and its event types, unless that is done."""
    if not due_renames(services, stream):
        return
    with services.ledger.locked(f"rename {stream.name}"):
        due = due_renames(services, stream)
        for old, each in reversed(due):  # The split stream stops first, and then passes nothing on.
            if (snapshot := _snapshot(services, old)).progress.renamed_to is None:
                former = dataclasses.replace(each, name=old, table=snapshot.progress.table or each.table)
                try:
                    services.committer(former).commit(partial(_end_name, services, former, each, actor))
                except Stopped:  # That commit may have been made already, by a process that then died.
                    if _snapshot(services, old).progress.renamed_to != each.name:
                        raise
        for old, each in due:
            _move(services, old, each)


def _summary(old: str, stream: Stream, table: TableName | None) -> str:
    moved = f", and its table {table} to {stream.table}" if table not in (None, stream.table) else ""
    return f"Stream {old} is renamed to {stream.name}{moved}."


def _check(services: Services, old: str, stream: Stream) -> None:
    where, progress = f"streams.{stream.name}.renamed_from", _snapshot(services, old).progress
    if _snapshot(services, stream.name).head.number:
        raise InputError(
            f"{where}: the ledger has both `{old}` and `{stream.name}`, and two streams cannot become one. "
            "Remove `renamed_from`, or choose a name that no stream has had."
        )
    if progress.renamed_to not in (None, stream.name):
        raise InputError(f"{where}: `{old}` is being renamed to `{progress.renamed_to}`. Finish that first.")
    if progress.topic_id and stream.settings.topic is None and not stream.parent:
        raise InputError(
            f"{where}: a stream reads the topic of its own name unless it has `topic`. Add `topic: {old}`, "
            "or whichever topic it is to read."
        )
    for table, new in _tables(_snapshot(services, old), stream) if progress.renamed_to is None else ():
        if services.sink.read(new).columns is not None:
            raise InputError(f"{where}: {table} cannot become {new}, which exists. Drop it, or set `table`.")


def _end_name(
    services: Services, former: Stream, stream: Stream, actor: Actor, base: CommitBase
) -> PendingCommit:
    pending = services.committer(former).new_pending(base)
    pending.progress = replace(pending.progress, renamed_to=stream.name)
    text = _summary(former.name, stream, base.snapshot.progress.table)
    details = {"before": former.name, "after": stream.name} | actor.details
    pending.events.append(judged(EventKind.RENAMED, None, text, **details))
    return pending


def _move(services: Services, old: str, stream: Stream) -> None:
    snapshot = _snapshot(services, old)
    if table := snapshot.progress.table:
        services.sink.drop_shadows(table, shadow_prefix(old))
    for table, new in _tables(snapshot, stream):
        try:
            services.sink.rename(table, new)
        except AlterationRefused as error:
            raise InputError(
                f"{table} cannot become {new}: {error.reason}. Fix that, then apply again."
            ) from None
    with services.ledger.writing() as connection:
        renames.rename(connection, old, stream.name, snapshot.progress.table and stream.table)


def _tables(snapshot: LedgerSnapshot, stream: Stream) -> list[tuple[TableName, TableName]]:
    """Return the tables that get another name, each with that name."""
    pairs = [(snapshot.progress.table, stream.table)] if snapshot.progress.table else []
    if snapshot.state and (old := snapshot.state.rules.current) and (new := stream.rules.current):
        pairs += [(old.name, new.name), (Definition(old.name).deletes, Definition(new.name).deletes)]
    return [pair for pair in pairs if pair[0] != pair[1]]


def _snapshot(services: Services, name: str) -> LedgerSnapshot:
    with services.ledger.reading() as connection:
        return queries.snapshot(connection, name)

"""Refuses a rebuild that would lose something, or bring back something that was removed."""

import json

import msgspec

from gate.actions.answers import logged_answers
from gate.actions.table_rows import count_rows
from gate.changelog.events import EventKind
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.ledger import answers
from gate.model.correction import Correction
from gate.model.table import CommitConflict
from gate.services import Services
from gate.sinks.base import Sink
from registry.errors import InputError
from registry.wording import counted, listed


def refuse_unfinished_erasure(stream: Stream, base: CommitBase) -> None:
    if base.state.erasures and base.state.erasures.is_unfinished:
        raise InputError(
            f"An erasure of {stream.name} has not finished. If it was interrupted, run it again."
        )


def deleted_by_hand(sink: Sink, stream: Stream, base: CommitBase, *, may_restore: bool) -> int:
    """Count the rows that someone has deleted. Raise if the table has more than the gate has put in it."""
    table, own = stream.table, {column.name for column in base.state.shape.table_columns}
    foreign = [f"the column `{column.name}`" for column in base.live or () if column.name not in own]
    surplus = count_rows(sink, table) - base.snapshot.progress.landed
    if sink.read(table) != base.table:
        raise CommitConflict("rows were added while they were counted")
    if foreign := foreign + [counted(surplus, "row")] * (surplus > 0):
        raise InputError(
            f"A rebuild would lose {listed(foreign)} of {table}, which did not come through "
            "the gate. Copy what you need, then run it again with --trust-ledger."
        )
    if surplus and not may_restore:
        raise InputError(
            f"A rebuild would bring back {counted(-surplus, 'row')} that someone deleted from {table}. "
            f"To remove a person for good, run `driftgate erase {stream.name} --where PATH=VALUE` first. "
            "To have the rows back, add --restore-deleted."
        )
    return -surplus


def awaited_corrections(services: Services, stream: str) -> list[Correction]:
    """Return the conversions that were declared or revoked since the last rebuild, and that cover rows."""
    awaited = {each.answer for each in logged_answers(services, stream) if each.awaits_rebuild}
    with services.ledger.reading() as connection:
        events = map(json.loads, answers.events_of(connection, stream, [EventKind.DECLARED]))
    return [
        msgspec.convert(each["conversion"], Correction)
        for each in events
        if each.get("answer") in awaited and "conversion" in each
    ]


def unarchived_error(stream: Stream, problem: str) -> InputError:
    return InputError(
        f"Some rows of {stream.table} are not in the raw archive, since their messages have expired or came "
        f"while it was off, and {problem}. The table is unchanged."
    )

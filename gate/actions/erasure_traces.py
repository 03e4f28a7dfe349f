"""Removes what erased records leave behind in files and summaries."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gate.actions.archive_rewrite import delete_files
from gate.actions.shadow_table import shadow_prefix
from gate.actions.table_rows import purge
from gate.commit.pending import PendingCommit
from gate.config.streams import Stream
from gate.decide.rejection import Rejection
from gate.ledger import archive_files as files
from gate.ledger import audit_state, queries
from gate.ledger.records import to_json
from gate.services import Services
from gate.transform.erased_values import DISTINCTIVE_BYTES, ErasedValues


def remove(services: Services, stream: Stream, erased: ErasedValues, listed: set[str]) -> list[str]:
    """Delete old files, shadow tables, snapshots and free pages. Describe what the warehouse must keep.

    `listed` are the archive's files from before the last commit. One that is not live by now never will be.
    """
    with services.ledger.reading() as connection:
        live = {each.name for each in queries.archived(connection, stream.name)}
        unused = (listed | set(files.names(connection, stream.name))) - live
    delete_files(services, unused)
    services.sink.drop_shadows(stream.table, shadow_prefix(stream.name))
    kept = purge(services, stream)
    with services.ledger.locked(audit_state.LOCK), services.ledger.writing() as connection:
        audit_state.forget(connection, stream.table_names, erased.is_quoted_in)
    services.ledger.compact()
    return kept


def mask_holds(services: Services, pending: PendingCommit, erased: ErasedValues) -> None:
    """Take erased values out of what the stream's holds say, such as a value check's new codes."""
    with services.ledger.reading() as connection:
        stored = queries.list_holds(connection, pending.stream, closed=True)
    for hold in (pending.holds.get(each.id, each) for each in stored):
        text = to_json(hold.rejection)
        if (masked := erased.masked(text, DISTINCTIVE_BYTES)) != text:
            rejection = replace(hold.rejection, summary=erased.masked(hold.rejection.summary), alarm=None)
            with suppress(msgspec.MsgspecError):  # The value is also one of the gate's own words or numbers.
                rejection = replace(msgspec.json.decode(masked, type=Rejection), key=rejection.key)
            pending.holds[hold.id] = replace(hold, rejection=rejection)

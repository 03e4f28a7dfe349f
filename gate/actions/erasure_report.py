"""Names the places that an erasure cannot reach."""

import re

from gate.actions.erasure_request import Request
from gate.actions.erasure_search import Search
from gate.config.streams import Stream, dead_letter_topic
from gate.ledger import queries
from gate.model.current import ROW_KEY
from gate.model.names import storable_name
from gate.model.protection import DROP, HASH
from gate.model.table import TableName
from gate.services import Services
from registry.wording import counted, listed

_HASH = re.compile("[0-9a-f]{64}")
_FREE_SPACE = {
    "duckdb": "The free space of the DuckDB file. COPY FROM DATABASE makes a file without it.",
    "postgres": "PostgreSQL's free space and write-ahead log. VACUUM FULL frees a table's old rows.",
    "iceberg": "The disk's free space, or the versions of deleted files that a bucket keeps.",
}


def beyond_reach(services: Services, stream: Stream, search: Search, request: Request) -> list[str]:
    """Return a sentence on each place where the person's values may remain."""
    base, erased, found = search.base, search.erased, search.found
    config, protection = services.config, base.state.protection
    with services.ledger.reading() as connection:
        quoting = sum(erased.is_quoted_in(each.body) for _, each in queries.log(connection, stream.name))
        archived = sum(each.records for each in queries.archived(connection, stream.name))
    notes = [
        f"Kafka's topics {stream.topic} and {dead_letter_topic(config, stream.topic)}.",
        "Backups, copies of the tables, and the files that were ingested.",
        _FREE_SPACE.get(services.landing.backend.name, "The warehouse's own free space."),
    ]
    if not config.ledger.startswith("sqlite") and services.landing.backend.name != "postgres":
        notes.append(_FREE_SPACE["postgres"])
    if quoting:
        notes.append(
            f"The change log, which cannot be edited, quotes a value in {counted(quoting, 'event')}."
        )
    if found.keyed:
        notes.append(
            f"The `_key` of {counted(found.keyed, 'other row')}, such as a tombstone, which is one of the "
            "values. If the key names the person, add --where _key=VALUE."
        )
    if unreadable := +found.unreadable:
        letters, holds = counted(unreadable.total(), "other dead letter"), sorted(unreadable)
        notes.append(
            f"{letters}, in {listed([f'hold {each}' for each in holds])}, could only be searched as bytes."
        )
    if left := _former_current_table(services, stream):
        notes.append(f"{left}, which the stream no longer keeps up to date. Drop it.")
    for path, values in request.items():
        if protection.mode(path) == HASH and any(map(_HASH.fullmatch, values)):
            notes.append(
                f"Later messages, if you have named `{path}` by its hash. Name the original value too."
            )
        if (
            protection.mode(path) == DROP or base.state.omits(path)
        ) and archived < base.snapshot.progress.consumed:
            notes.append(f"Rows whose messages are not in the raw archive, since the table lacks `{path}`.")
    return notes


def _former_current_table(services: Services, stream: Stream) -> TableName | None:
    name = TableName(services.config.names.current, storable_name(stream.name))
    columns = () if stream.rules.current else services.sink.read(name).columns or ()
    return name if any(each.name == ROW_KEY.name for each in columns) else None

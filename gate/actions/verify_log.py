"""Checks that nobody has edited, removed or added an entry of the change log."""

from collections.abc import Iterable

from gate.config.streams import named_streams
from gate.ledger import queries
from gate.ledger.records import LoggedEvent, Progress, next_log_hash
from gate.model.table import TableName
from gate.services import Services


def verify_log(services: Services, name: str | None = None) -> list[str]:
    """Return a sentence for each stream whose change log has been tampered with.

    Whoever edits the ledger could recompute its hashes, so they are also compared with the sink's heads.
    """
    tables = {each.name: each.table for each in named_streams(services.config) if each.settings.managed}
    with services.ledger.reading() as connection:
        names = {*queries.log_names(connection, name), *(tables if name is None else [name])}
    problems = {each: _problem(services, each, tables.get(each)) for each in sorted(names)}
    return [f"{each}: {problem}." for each, problem in problems.items() if problem]


def _problem(services: Services, stream: str, configured: TableName | None) -> str | None:
    """Check one stream's log. If the stream commits meanwhile, check again."""
    last_seen = None
    while True:
        with services.ledger.reading() as connection:
            snapshot = queries.snapshot(connection, stream)
            staged = queries.pending_parents(connection, stream)
            events = (logged for log, logged in queries.log(connection, stream) if log == stream)
            problem = _broken_link(events, snapshot.progress)
        table = snapshot.progress.table or configured
        if (snapshot.head, staged) == last_seen:
            return f"the log is not the one that {table} was last committed with"
        head = services.sink.read(table).head if table else snapshot.head
        is_sealed = head == snapshot.head and head.id.partition("-")[2] == snapshot.progress.log_hash
        if problem or is_sealed or staged.get(head) == snapshot.head:
            return problem
        last_seen = snapshot.head, staged


def _broken_link(events: Iterable[LoggedEvent], progress: Progress) -> str | None:
    number, log_hash = 0, ""
    for number, logged in enumerate(events, start=1):
        if logged.number != number:
            return f"entry {number} has been removed"
        log_hash = next_log_hash(log_hash, logged.body)
        if logged.hash != log_hash:
            return f"entry {number} has been edited"
    if number < progress.events:
        return f"entry {number + 1} has been removed"
    if (number, log_hash) != (progress.events, progress.log_hash):
        return "entries have been rewritten or added"
    return None

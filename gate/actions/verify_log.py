"""Checks that nobody has edited, removed or added an entry of the change log."""

from collections.abc import Iterable

from gate.config.streams import named_streams
from gate.ledger import queries
from gate.ledger.records import LoggedEvent, Progress, next_log_hash
from gate.model.table import Head
from gate.services import Services


def verify_log(services: Services, name: str | None = None) -> list[str]:
    """Return a sentence for each stream whose change log has been tampered with.

    Whoever edits the ledger could recompute its hashes, so they are also compared with the sink's heads.
    """
    tables = {each.name: each.table for each in named_streams(services.config) if each.settings.managed}
    with services.ledger.reading() as connection:
        names = {*queries.stream_names(connection), *tables} if name is None else {name}
    problems = []
    for each in sorted(names):
        while True:
            with services.ledger.reading() as connection:
                snapshot = queries.snapshot(connection, each)
                problem = _broken_link(
                    (logged for _, logged in queries.log(connection, each)), snapshot.progress
                )
                pending = queries.pending_parents(connection, each)
            table = snapshot.progress.table or tables.get(each)
            head = services.sink.read(table).head if table else snapshot.head
            if (
                problem
                or _vouches(head, snapshot.head, snapshot.progress)
                or pending.get(head) == snapshot.head
            ):
                break
            with services.ledger.reading() as connection:
                if (queries.snapshot(connection, each).head, queries.pending_parents(connection, each)) == (
                    snapshot.head,
                    pending,
                ):
                    problem = f"the log is not the one that {table} was last committed with"
                    break
        if problem:
            problems.append(f"{each}: {problem}.")
    return problems


def _vouches(head: Head, settled: Head, progress: Progress) -> bool:
    return head == settled and head.id.partition("-")[2] == progress.log_hash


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

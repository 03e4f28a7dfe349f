"""Finds the missing, duplicated and unexpected offsets among those that a reconciliation has gathered."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from gate.audit.reconcile.workspace import SAMPLES, CheckReport, Workspace, fault_check
from gate.changelog.events import EventKind
from gate.ledger import queries
from gate.ledger.database import Connection
from gate.ledger.records import Progress
from gate.sinks.inspection import WORK

# A row for each message, table row, dead letter and erased message, with one of these origins.
SEEN = f"{WORK}.seen"
TOPIC, TABLE, DEAD_LETTERS, ERASED = range(4)
_LOST = "(records = 0 OR NOT is_same)"
_NEVER_CONSUMED = "due + earlier = 0 OR p IS NULL OR o IS NULL"
# For each check: what it counts, and the condition that finds those offsets in the table `anomalies`.
_FAULTS = {
    "missing": (
        "Messages that are neither a row nor a dead letter",
        f"sent = 1 AND NOT skipped AND NOT may_have_expired AND {_LOST}",
    ),
    "duplicated": ("Messages that are there more than once", "records > 1 AND records > due + earlier"),
    "unexpected": ("Records at offsets that were never consumed", _NEVER_CONSUMED),
}


@dataclass
class Repositions:
    """Offset ranges, by partition, that a person `skipped`, or that had been consumed `before` a rewind."""

    skipped: list[tuple[int, range]] = field(default_factory=list)
    before: list[tuple[int, range]] = field(default_factory=list)


def read_repositions(connection: Connection, name: str) -> Repositions:
    repositions = Repositions()
    for event in map(json.loads, queries.events_containing(connection, name, EventKind.REPOSITIONED.value)):
        if event["event"] != EventKind.REPOSITIONED:
            continue
        before, after = ({int(p): offset for p, offset in event[key].items()} for key in ("before", "after"))
        if event["new_topic"]:
            repositions.before += [(each, range(offset)) for each, offset in before.items()]
            repositions.skipped = [(each, range(offset)) for each, offset in after.items()]
        else:
            repositions.before += [(each, range(after[each], offset)) for each, offset in before.items()]
            repositions.skipped += [(each, range(offset, after[each])) for each, offset in before.items()]
    return repositions


def drop_forwarded_ahead(work: Workspace, progress: Progress, repositions: Repositions) -> None:
    """Leave out what event types have committed before the position moved. The totals still cover it."""
    consumed = [(p, range(offset)) for p, offset in progress.positions.items()]
    work.run(f"DELETE FROM {SEEN} WHERE p >= 0 AND {_times_in([*consumed, *repositions.before])} = 0")


def offset_checks(
    work: Workspace, repositions: Repositions, first: Progress, last: Progress
) -> tuple[list[CheckReport], dict[str, int]]:
    """Find missing, duplicated and unexpected offsets, and count those that cannot be compared.

    Where an offset has been used before, only a record with the message's timestamp counts as that message.
    """
    skipped, before = repositions.skipped, repositions.before
    at_first = [(p, range(offset)) for p, offset in first.positions.items()]
    consumed = [(p, range(offset)) for p, offset in last.positions.items()]
    in_topic, kept, anomalies = f"origin = {TOPIC}", f"origin <> {TOPIC}", f"{WORK}.anomalies"
    last_expired = max(first.rows_expired_before, first.letters_expired_before) - 1
    work.in_passes(
        anomalies,
        f"SELECT p, o, count(*) FILTER ({in_topic}) AS sent, count(*) FILTER ({kept}) AS records,"
        f" {_times_in(before)} AS earlier, (p < 0 OR {_times_in(consumed)} > 0)::INTEGER AS due,"
        f" {_times_in(skipped)} > 0 AS skipped, {_times_in(at_first)} > 0 AS old,"
        f" coalesce(max(ms) FILTER ({in_topic}) BETWEEN 0 AND {last_expired}, false) AS may_have_expired,"
        f" earlier = 0 OR coalesce(list_contains(list(ms) FILTER ({kept} AND {_times_in(before)} > 0),"
        f" max(ms) FILTER ({in_topic})), false) OR count(ms) < count(*) AS is_same"
        f" FROM {SEEN} WHERE {{pass}} GROUP BY p, o HAVING sent <> 1 OR records <> 1 OR NOT is_same",
        work.count(SEEN),
        by="o",
    )
    # The ledger only counts the expired messages, so there may be no more such gaps than that.
    if work.count(f"{anomalies} WHERE may_have_expired AND NOT skipped AND {_LOST}") > first.expired:
        work.run(f"UPDATE {anomalies} SET may_have_expired = false")
    checks = []
    for name, (problem, where) in _FAULTS.items():
        count = work.count(f"{anomalies} WHERE {where}")
        found = work.rows(f"SELECT p, o FROM {anomalies} WHERE {where} ORDER BY p, o LIMIT {SAMPLES}")
        values = [{"partition": partition, "offset": offset} for partition, offset in found]
        checks.append(fault_check(name, f"{problem}: {count:,}.", {"count": count}, values))
    expired = work.count(f"{anomalies} WHERE sent = 0 AND p >= 0 AND (old OR earlier > 0)")
    left_out = work.count(f"{anomalies} WHERE sent = 1 AND skipped AND {_LOST}")
    return checks, {"no_longer_in_topic": expired, "skipped": left_out}


def _times_in(ranges: Sequence[tuple[int, range]]) -> str:
    """Return SQL for how many of the ranges contain the offset `o` of the partition `p`."""
    tests = (f"(p = {p} AND o >= {span.start} AND o < {span.stop})::INTEGER" for p, span in ranges if span)
    return f"list_sum([{', '.join(['0', *tests])}])"

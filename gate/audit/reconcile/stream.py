"""Proves, offset by offset, that each message of a topic is one row or dead letter, or was removed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from gate.actions.reposition import check_topic
from gate.audit.read_tables import read_table
from gate.audit.reconcile.values import values_check
from gate.audit.reconcile.workspace import SAMPLES, CheckReport, Workspace, fault_check, workspace
from gate.audit.targets import Targets
from gate.changelog.events import EventKind
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from gate.kafka.range_reader import find_topic, read_offset_ranges
from gate.ledger import dead_letters, queries, removed
from gate.ledger.database import Connection
from gate.ledger.records import Progress, Removal
from gate.model.messages import MESSAGES
from gate.services import Services
from gate.sinks.inspection import WORK
from registry import wording
from registry.errors import InputError, UnavailableError

_POSITIONS = pa.schema([MESSAGES.field(name) for name in ("partition", "offset", "timestamp")])
_COUNTS = ("consumed", "landed", "erased", "expired", "forwarded", "edits")
_EXPIRED_BEFORE = ("rows_expired_before", "letters_expired_before")
_SEEN = f"{WORK}.seen"
_TOPIC, _TABLE, _DEAD_LETTERS, _ERASED = range(4)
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
class _Repositions:
    """Offset ranges, by partition, that a person `skipped`, or that had been consumed `before` a rewind."""

    skipped: list[tuple[int, range]] = field(default_factory=list)
    before: list[tuple[int, range]] = field(default_factory=list)


def reconcile_stream(
    targets: Targets, name: str, *, locked: bool = False, values: bool = False
) -> dict[str, Any]:
    """Reconcile a stream's offsets, and maybe its `values`. What lands meanwhile is not judged."""
    services = targets.services
    stream = services.managed_stream(name)
    stream = stream.parent or stream  # Only all event types together have the topic's messages.
    name = stream.name

    def settled() -> dict[str, Progress]:
        committers = map(services.committer, services.with_types(stream))
        return {each.stream.name: targets.reader.call(each.settle).snapshot.progress for each in committers}

    if not services.has_ledger or not _in_all(settled()).consumed:
        raise InputError(f"Stream {name} has consumed nothing yet, so there is nothing to reconcile.")
    with workspace(locked=locked) as work:
        work.run(f"CREATE TABLE {_SEEN} (origin TINYINT, p INTEGER, o BIGINT, ms BIGINT)")
        # The position comes first. The types then have at least the messages before it.
        with services.ledger.reading() as connection:
            progress = queries.snapshot(connection, name).progress
            repositions = _repositions(connection, name)
        family = services.with_types(stream)
        first = _in_all({each.name: _insert_dead_letters(services, work, each) for each in family})
        first = replace(first, topic_id=progress.topic_id, positions=progress.positions)
        for each in family:
            _insert_table(targets, work, each)
        last = _in_all({key: each for key, each in settled().items() if key in {own.name for own in family}})
        if (last.edits, last.expired) != (first.edits, first.expired) or first.topic_id not in (
            None,
            last.topic_id,
        ):
            problem = (
                f"A hold of {name} was closed, or it was rebuilt, moved, erased from or expired, meanwhile."
            )
            raise UnavailableError(f"{problem} Try again.")
        ranges, lag = _insert_topic(targets, work, stream, first)
        counts = dict(work.rows(f"SELECT origin, count(*) FROM {_SEEN} GROUP BY origin"))
        # The ledger does not keep the starting offsets, so all before the first record count as skipped.
        if stream.settings.start != "earliest" and not repositions.before:
            starts = dict(work.rows(f"SELECT p, min(o) FROM {_SEEN} WHERE origin <> {_TOPIC} GROUP BY p"))
            repositions.skipped += [(p, range(starts.get(p, offsets.stop))) for p, offsets in ranges.items()]
        if family[1:]:
            _drop_forwarded_ahead(work, first, repositions)
        checks, uncompared = _offset_checks(work, repositions, first, last)
        checks.append(_totals(counts, first, last))
        checks += [values_check(services, work, family)] if values else []
        from_files = work.count(f"{_SEEN} WHERE p < 0")
    messages_, landed, held = (counts.get(origin, 0) for origin in (_TOPIC, _TABLE, _DEAD_LETTERS))
    failed = [check.name for check in checks if not check.passed]
    verdict = f"does not reconcile ({', '.join(failed)} failed)" if failed else "reconciles"
    extras = {
        "erased": first.erased,
        "expired": first.expired,
        "from files": from_files,
        "no longer in the topic": uncompared["no_longer_in_topic"],
        "skipped on purpose": uncompared["skipped"],
        "not yet consumed": lag,
    }
    return {
        "stream": name,
        "topic": first.topic_id and stream.topic,
        "table": str(stream.table),
        "passed": not failed,
        "messages": messages_,
        "landed": landed,
        "dead_lettered": held,
        "erased": first.erased,
        "expired": first.expired,
        "from_files": from_files,
        "lag": lag,
        **uncompared,
        "checks": [check.to_json(locked) for check in checks],
        "summary": f"{name} {verdict}: {wording.counted(messages_, 'message')} read from the topic,"
        f" {wording.counted(landed, 'row')} and {wording.counted(held, 'dead letter')}"
        + "".join(f"; {label}: {count:,}" for label, count in extras.items() if count)
        + ".",
    }


def _in_all(family: Mapping[str, Progress]) -> Progress:
    """Return the progress of the first stream, with the counts of its event types added."""
    return replace(
        next(iter(family.values())),
        **{key: sum(getattr(each, key) for each in family.values()) for key in _COUNTS},
        **{key: max(getattr(each, key) for each in family.values()) for key in _EXPIRED_BEFORE},
    )


def _insert_dead_letters(services: Services, work: Workspace, stream: Stream) -> Progress:
    """Insert a stream's dead letters and erased messages, and return its progress at the same moment."""
    with services.ledger.reading() as connection:
        progress = queries.snapshot(connection, stream.name).progress
        for chunk in dead_letters.between(connection, stream.name, 0, progress.consumed):
            if messages := dead_letters.read(connection, [chunk.id]):
                _insert(work, _DEAD_LETTERS, messages.select(_POSITIONS.names))
        for erased in removed.read(connection, stream.name, Removal.ERASED):
            _insert(work, _ERASED, erased.select(_POSITIONS.names))
    return progress


def _drop_forwarded_ahead(work: Workspace, progress: Progress, repositions: _Repositions) -> None:
    """Leave out what event types have committed before the position moved. The totals still cover it."""
    consumed = [(p, range(offset)) for p, offset in progress.positions.items()]
    work.run(f"DELETE FROM {_SEEN} WHERE p >= 0 AND {_times_in([*consumed, *repositions.before])} = 0")


def _insert(work: Workspace, origin: int, messages: pa.Table) -> None:
    milliseconds = messages["timestamp"].cast(pa.int64())
    work.connection.register("_messages", messages.set_column(2, "ms", milliseconds))
    work.run(f"INSERT INTO {_SEEN} SELECT {origin}, * FROM _messages")


def _insert_table(targets: Targets, work: Workspace, stream: Stream) -> None:
    target = targets.own_table(stream)
    if target.state is None and targets.services.sink.read(stream.table).columns is None:
        return  # Every message so far is a dead letter.
    live = read_table(targets, target).by_name
    names = [f"_{name}" for name in _POSITIONS.names]
    if lost := [name for name in names if name not in live]:
        advice = f"Run `driftgate rebuild {stream.name}`."
        raise InputError(f"{stream.table} has lost its column {lost[0]}. {advice}")
    target.database.copy(stream.table, [live[name] for name in names], work.table("rows"))
    work.run(
        f"INSERT INTO {_SEEN} SELECT {_TABLE}, c0, c1, epoch_ms(c2) FROM {WORK}.rows; DROP TABLE {WORK}.rows"
    )


def _insert_topic(
    targets: Targets, work: Workspace, stream: Stream, progress: Progress
) -> tuple[dict[int, range], int]:
    """Insert the topic's consumed offsets. Return their ranges, and how many offsets come after them."""
    if progress.topic_id is None:
        return {}, 0
    config = targets.services.config
    cluster = Cluster(config)
    topic = find_topic(cluster, stream.topic)
    check_topic(stream, progress.topic_id, topic)
    firsts, ends = cluster.bounds(topic)
    positions = firsts | progress.positions
    ranges = {each: range(firsts[each], min(positions[each], ends[each])) for each in ends}
    for messages in read_offset_ranges(config, stream.topic, ranges):
        rows = ((each.partition(), each.offset(), each.timestamp()[1]) for each in messages)
        _insert(work, _TOPIC, pa.table(list(zip(*rows, strict=True)), schema=_POSITIONS))
    return ranges, sum(max(0, ends[each] - positions[each]) for each in ends)


def _repositions(connection: Connection, name: str) -> _Repositions:
    repositions = _Repositions()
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


def _offset_checks(
    work: Workspace, repositions: _Repositions, first: Progress, last: Progress
) -> tuple[list[CheckReport], dict[str, int]]:
    """Find missing, duplicated and unexpected offsets, and count those that cannot be compared.

    Where an offset has been used before, only a record with the message's timestamp counts as that message.
    """
    skipped, before = repositions.skipped, repositions.before
    at_first = [(p, range(offset)) for p, offset in first.positions.items()]
    consumed = [(p, range(offset)) for p, offset in last.positions.items()]
    in_topic, kept, anomalies = f"origin = {_TOPIC}", f"origin <> {_TOPIC}", f"{WORK}.anomalies"
    last_expired = max(getattr(first, each) for each in _EXPIRED_BEFORE) - 1
    work.in_passes(
        anomalies,
        f"SELECT p, o, count(*) FILTER ({in_topic}) AS sent, count(*) FILTER ({kept}) AS records,"
        f" {_times_in(before)} AS earlier, (p < 0 OR {_times_in(consumed)} > 0)::INTEGER AS due,"
        f" {_times_in(skipped)} > 0 AS skipped, {_times_in(at_first)} > 0 AS old,"
        f" coalesce(max(ms) FILTER ({in_topic}) BETWEEN 0 AND {last_expired}, false) AS may_have_expired,"
        f" earlier = 0 OR coalesce(list_contains(list(ms) FILTER ({kept} AND {_times_in(before)} > 0),"
        f" max(ms) FILTER ({in_topic})), false) OR count(ms) < count(*) AS is_same"
        f" FROM {_SEEN} WHERE {{pass}} GROUP BY p, o HAVING sent <> 1 OR records <> 1 OR NOT is_same",
        work.count(_SEEN),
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


def _totals(counts: Mapping[int, int], first: Progress, last: Progress) -> CheckReport:
    """Compare the totals with the ledger's, which also cover files and messages that have expired."""
    landed, held = counts.get(_TABLE, 0), counts.get(_DEAD_LETTERS, 0)
    passed = first.landed <= landed <= last.landed and held == first.dead_lettered
    summary = (
        f"The ledger counted {wording.counted(last.landed, 'row')} and"
        f" {wording.counted(first.dead_lettered, 'dead letter')}; there are {landed:,} and {held:,}."
    )
    facts = {"landed": last.landed, "dead_lettered": first.dead_lettered}
    return CheckReport("totals", passed, summary, facts)

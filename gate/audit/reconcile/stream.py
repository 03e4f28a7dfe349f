"""Proves, offset by offset, that each message of a topic is one row or dead letter, or was removed."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from gate.actions.reposition import check_topic
from gate.audit.read_tables import read_table
from gate.audit.reconcile.offsets import (
    DEAD_LETTERS,
    ERASED,
    SEEN,
    TABLE,
    TOPIC,
    drop_forwarded_ahead,
    offset_checks,
    read_repositions,
)
from gate.audit.reconcile.values import values_check
from gate.audit.reconcile.workspace import CheckReport, Workspace, workspace
from gate.audit.targets import Targets
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from gate.kafka.range_reader import find_topic, read_offset_ranges
from gate.ledger import dead_letters, queries, removed
from gate.ledger.records import Progress, Removal
from gate.model.messages import MESSAGES
from gate.services import Services
from gate.sinks.inspection import WORK
from registry import wording
from registry.errors import InputError, UnavailableError

_POSITIONS = pa.schema([MESSAGES.field(name) for name in ("partition", "offset", "timestamp")])
_COUNTS = ("consumed", "landed", "erased", "expired", "forwarded", "edits")
_EXPIRED_BEFORE = ("rows_expired_before", "letters_expired_before")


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
        work.run(f"CREATE TABLE {SEEN} (origin TINYINT, p INTEGER, o BIGINT, ms BIGINT)")
        # The position comes first. The types then have at least the messages before it.
        with services.ledger.reading() as connection:
            progress = queries.snapshot(connection, name).progress
            repositions = read_repositions(connection, name)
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
        counts = dict(work.rows(f"SELECT origin, count(*) FROM {SEEN} GROUP BY origin"))
        # The ledger does not keep the starting offsets, so all before the first record count as skipped.
        if stream.settings.start != "earliest" and not repositions.before:
            starts = dict(work.rows(f"SELECT p, min(o) FROM {SEEN} WHERE origin <> {TOPIC} GROUP BY p"))
            repositions.skipped += [(p, range(starts.get(p, offsets.stop))) for p, offsets in ranges.items()]
        if family[1:]:
            drop_forwarded_ahead(work, first, repositions)
        checks, uncompared = offset_checks(work, repositions, first, last)
        checks.append(_totals(counts, first, last))
        checks += [values_check(services, work, family)] if values else []
        from_files = work.count(f"{SEEN} WHERE p < 0")
    messages_, landed, held = (counts.get(origin, 0) for origin in (TOPIC, TABLE, DEAD_LETTERS))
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
                _insert(work, DEAD_LETTERS, messages.select(_POSITIONS.names))
        for erased in removed.read(connection, stream.name, Removal.ERASED):
            _insert(work, ERASED, erased.select(_POSITIONS.names))
    return progress


def _insert(work: Workspace, origin: int, messages: pa.Table) -> None:
    milliseconds = messages["timestamp"].cast(pa.int64())
    work.connection.register("_messages", messages.set_column(2, "ms", milliseconds))
    work.run(f"INSERT INTO {SEEN} SELECT {origin}, * FROM _messages")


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
        f"INSERT INTO {SEEN} SELECT {TABLE}, c0, c1, epoch_ms(c2) FROM {WORK}.rows; DROP TABLE {WORK}.rows"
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
        _insert(work, TOPIC, pa.table(list(zip(*rows, strict=True)), schema=_POSITIONS))
    return ranges, sum(max(0, ends[each] - positions[each]) for each in ends)


def _totals(counts: Mapping[int, int], first: Progress, last: Progress) -> CheckReport:
    """Compare the totals with the ledger's, which also cover files and messages that have expired."""
    landed, held = counts.get(TABLE, 0), counts.get(DEAD_LETTERS, 0)
    passed = first.landed <= landed <= last.landed and held == first.dead_lettered
    summary = (
        f"The ledger counted {wording.counted(last.landed, 'row')} and"
        f" {wording.counted(first.dead_lettered, 'dead letter')}; there are {landed:,} and {held:,}."
    )
    facts = {"landed": last.landed, "dead_lettered": first.dead_lettered}
    return CheckReport("totals", passed, summary, facts)

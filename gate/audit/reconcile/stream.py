"""Proves, offset by offset, that each message of a topic is a row or a dead letter, and only one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from gate.actions.reposition import check_topic
from gate.audit.read_tables import read_table
from gate.audit.reconcile.workspace import SAMPLES, Check, Workspace, workspace
from gate.audit.targets import Targets
from gate.changelog.events import EventKind
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from gate.kafka.range_reader import find_topic, read_offset_ranges
from gate.ledger import dead_letters, queries
from gate.ledger.records import Progress
from gate.model.messages import MESSAGES
from gate.sinks.inspection import WORK
from registry import wording
from registry.errors import InputError, UnavailableError

_PLACES = pa.schema([MESSAGES.field(name) for name in ("partition", "offset", "timestamp")])
_SEEN = f"{WORK}.seen"
_TOPIC, _TABLE, _LETTERS = range(3)


@dataclass
class _Past:
    """Stretches of offsets, by partition, that a person `skipped`, or that were in use `before`."""

    skipped: list[tuple[int, range]] = field(default_factory=list)
    before: list[tuple[int, range]] = field(default_factory=list)


def reconcile_stream(targets: Targets, name: str, *, locked: bool = False) -> dict[str, Any]:
    """A worker may go on landing meanwhile. What it lands after the start is not judged."""
    services = targets.services
    stream = services.managed_stream(name)
    committer = services.committer(stream)
    if not services.has_ledger or not targets.reader.call(committer.settle).snapshot.progress.consumed:
        raise InputError(f"Stream {name} has consumed nothing yet, so there is nothing to reconcile.")
    with workspace(locked=locked) as work:
        work.run(f"CREATE TABLE {_SEEN} (place TINYINT, p INTEGER, o BIGINT, ms BIGINT)")
        with services.ledger.reading() as connection:
            first = queries.snapshot(connection, name).progress
            past = _past(connection, name)
            for chunk in dead_letters.between(connection, name, 0, first.consumed):
                if messages := dead_letters.read(connection, [chunk.id]):
                    _note(work, _LETTERS, messages.select(_PLACES.names))
        _note_table(targets, work, stream)
        last = targets.reader.call(committer.settle).snapshot.progress
        if last.edits != first.edits or first.topic_id not in (None, last.topic_id):
            raise UnavailableError(
                f"A hold of {name} was closed, or it was rebuilt or moved, meanwhile. Try again."
            )
        stretches, lag = _note_topic(targets, work, stream, first)
        counts = dict(work.rows(f"SELECT place, count(*) FROM {_SEEN} GROUP BY place"))
        checks, uncompared = _offset_checks(work, stream, stretches, past, first, last)
        checks.append(_totals(counts, first, last))
        from_files = work.count(f"{_SEEN} WHERE p < 0")
    messages_, landed, held = (counts.get(place, 0) for place in (_TOPIC, _TABLE, _LETTERS))
    failed = [check.name for check in checks if not check.passed]
    verdict = f"does not reconcile ({', '.join(failed)} failed)" if failed else "reconciles"
    asides = {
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
        "from_files": from_files,
        "lag": lag,
        **uncompared,
        "checks": [check.to_json(locked) for check in checks],
        "summary": f"{name} {verdict}: {wording.counted(messages_, 'message')} read from the topic,"
        f" {wording.counted(landed, 'row')} and {wording.counted(held, 'dead letter')}"
        + "".join(f"; {label}: {count:,}" for label, count in asides.items() if count)
        + ".",
    }


def _note(work: Workspace, place: int, messages: pa.Table) -> None:
    work.connection.register(
        "_messages", messages.set_column(2, "ms", messages["timestamp"].cast(pa.int64()))
    )
    work.run(f"INSERT INTO {_SEEN} SELECT {place}, * FROM _messages")


def _note_table(targets: Targets, work: Workspace, stream: Stream) -> None:
    target = targets.own_table(stream)
    if target.state is None and targets.services.sink.read(stream.table).columns is None:
        return  # Every message so far is a dead letter.
    live = read_table(targets, target).by_name
    names = [f"_{name}" for name in _PLACES.names]
    if lost := [name for name in names if name not in live]:
        raise InputError(
            f"{stream.table} has lost its column {lost[0]}. Run `driftgate rebuild {stream.name}`."
        )
    target.database.copy(
        stream.table, [live[name] for name in names], work.connection, f"{WORK}.rows", work.folder
    )
    work.run(f"INSERT INTO {_SEEN} SELECT {_TABLE}, c0, c1, epoch_ms(c2) FROM {WORK}.rows")


def _note_topic(
    targets: Targets, work: Workspace, stream: Stream, progress: Progress
) -> tuple[dict[int, range], int]:
    """Returns the offsets that were read, and how many come after them."""
    if progress.topic_id is None:
        return {}, 0
    config = targets.services.config
    cluster = Cluster(config)
    topic = find_topic(cluster, stream.topic)
    check_topic(stream, progress.topic_id, topic)
    firsts, ends = cluster.bounds(topic)
    positions = firsts | progress.positions
    stretches = {each: range(firsts[each], min(positions[each], ends[each])) for each in ends}
    for messages in read_offset_ranges(config, stream.topic, stretches):
        places = zip(
            *((each.partition(), each.offset(), each.timestamp()[1]) for each in messages), strict=True
        )
        _note(work, _TOPIC, pa.table(list(places), schema=_PLACES))
    return stretches, sum(max(0, ends[each] - positions[each]) for each in ends)


def _past(connection: sa.Connection, name: str) -> _Past:
    past = _Past()
    for event in map(json.loads, queries.events_containing(connection, name, EventKind.REPOSITIONED.value)):
        if event["event"] != EventKind.REPOSITIONED:
            continue
        before, after = ({int(p): offset for p, offset in event[key].items()} for key in ("before", "after"))
        if event["new_topic"]:
            past.before += [(each, range(offset)) for each, offset in before.items()]
            past.skipped = [(each, range(offset)) for each, offset in after.items()]
        else:
            past.before += [(each, range(after[each], offset)) for each, offset in before.items()]
            past.skipped += [(each, range(offset, after[each])) for each, offset in before.items()]
    return past


def _offset_checks(
    work: Workspace,
    stream: Stream,
    stretches: Mapping[int, range],
    past: _Past,
    first: Progress,
    last: Progress,
) -> tuple[list[Check], dict[str, int]]:
    """Also counts the offsets that cannot be compared.

    Where offsets have been used before, only a record with the message's timestamp stands for it.
    """
    skipped = list(past.skipped)
    if stream.settings.start != "earliest" and not past.before:  # The ledger does not keep where that was.
        starts = dict(work.rows(f"SELECT p, min(o) FROM {_SEEN} WHERE place <> {_TOPIC} GROUP BY p"))
        skipped += [(each, range(starts.get(each, offsets.stop))) for each, offsets in stretches.items()]
    at_first, consumed = (
        [(p, range(offset)) for p, offset in each.positions.items()] for each in (first, last)
    )
    in_topic, kept, odd = f"place = {_TOPIC}", f"place <> {_TOPIC}", f"{WORK}.odd"
    work.in_passes(
        odd,
        f"SELECT p, o, count(*) FILTER ({in_topic}) AS sent, count(*) FILTER ({kept}) AS records,"
        f" {_times_in(past.before)} AS earlier, (p < 0 OR {_times_in(consumed)} > 0)::INTEGER AS due,"
        f" {_times_in(skipped)} > 0 AS skipped, {_times_in(at_first)} > 0 AS old,"
        f" earlier = 0 OR coalesce(list_contains(list(ms) FILTER ({kept} AND {_times_in(past.before)} > 0),"
        f" max(ms) FILTER ({in_topic})), false) OR count(ms) < count(*) AS is_its"
        f" FROM {_SEEN} WHERE {{pass}} GROUP BY p, o HAVING sent <> 1 OR records <> 1 OR NOT is_its",
        work.count(_SEEN),
        "hash(o)",
    )

    def check(name: str, problem: str, where: str) -> Check:
        count = work.count(f"{odd} WHERE {where}")
        found = work.rows(f"SELECT p, o FROM {odd} WHERE {where} ORDER BY p, o LIMIT {SAMPLES}")
        values = [{"partition": partition, "offset": offset} for partition, offset in found]
        return Check(name, not count, f"{problem}: {count:,}.", {"count": count}, values)

    expired = work.count(f"{odd} WHERE sent = 0 AND p >= 0 AND (old OR earlier > 0)")
    left_out = work.count(f"{odd} WHERE sent = 1 AND skipped AND (records = 0 OR NOT is_its)")
    return [
        check(
            "missing",
            "Messages that are neither a row nor a dead letter",
            "sent = 1 AND NOT skipped AND (records = 0 OR NOT is_its)",
        ),
        check(
            "duplicated", "Messages that are there more than once", "records > 1 AND records > due + earlier"
        ),
        check(
            "unexpected",
            "Records at offsets that were never consumed",
            "due + earlier = 0 OR p IS NULL OR o IS NULL",
        ),
    ], {"no_longer_in_topic": expired, "skipped": left_out}


def _times_in(stretches: Sequence[tuple[int, range]]) -> str:
    """SQL for how many of the stretches have the offset `o` of the partition `p`."""
    tests = (
        f"(p = {p} AND o >= {offsets.start} AND o < {offsets.stop})::INTEGER"
        for p, offsets in stretches
        if offsets
    )
    return f"list_sum([{', '.join(['0', *tests])}])"


def _totals(counts: Mapping[int, int], first: Progress, last: Progress) -> Check:
    """These also cover files, and what the topic no longer has."""
    landed, held = counts.get(_TABLE, 0), counts.get(_LETTERS, 0)
    passed = first.landed <= landed <= last.landed and held == first.dead_lettered
    summary = (
        f"The ledger counted {wording.counted(last.landed, 'row')} and"
        f" {wording.counted(first.dead_lettered, 'dead letter')}; there are {landed:,} and {held:,}."
    )
    return Check("totals", passed, summary, {"landed": last.landed, "dead_lettered": first.dead_lettered})

"""The current table equals the source's, for any batching, order of partitions, repetition and hold."""

import itertools
import os
import random

import pytest

from tests.support.debezium import INT, LONG, TEXT, Source, Topic, array, current, land
from tests.support.project import Project
from tests.support.sinks import DuckDBLanding

HISTORIES = int(os.environ.get("DRIFTGATE_TEST_HISTORIES", "4"))
UNWRAPPED = {"deleted": "__deleted"}
STREAMS = {
    "connect": ("connect", {"envelope": "debezium"}),
    "avro": ("avro", {"envelope": "debezium"}),
    "plain": ("plain", {"envelope": "debezium"}),
    "by its fields": ("connect", {"envelope": "debezium", "current": {"key": ["id", "part"]}}),
    "unwrapped": ("unwrapped", {"current": UNWRAPPED | {"order_by": ["__source_lsn"]}}),
    "unwrapped by offset": ("unwrapped", {"current": UNWRAPPED}),
}
COLUMNS = {"id": INT, "part": TEXT, "n": LONG, "bio": TEXT, "scores": array(INT)}


def history(draw, has_truncates):
    source = Source(COLUMNS, key=("id", "part"), toasted=("bio", "scores"))
    keys, count = list(itertools.product(range(3), "ab")), itertools.count()

    def values(*names):
        new = {
            "n": next(count),
            "bio": draw.choice([None, *[f"bio {next(count)}"] * 4]),
            "scores": [next(count)],
        }
        return {name: new[name] for name in ("n", *names)}

    source.insert(id=0, part="a", n=0, bio="first", scores=[0])
    for _ in range(draw.randrange(20, 60)):
        key, other, chance = draw.choice(keys), draw.choice(keys), draw.random()
        changed = values(*draw.sample(source.toasted, draw.choice([0, 0, 0, 1, 2])))
        if key not in source.rows:
            source.insert(id=key[0], part=key[1], **values("bio", "scores"))
        elif chance < 0.03 and has_truncates:
            source.truncate()
        elif chance < 0.07:
            source.snapshot()
        elif chance < 0.2:
            source.delete(key)
        elif chance < 0.6 and other not in source.rows:
            source.update(key, id=other[0], part=other[1], **changed)
        else:
            source.update(key, **changed)
    return source


def with_repeats(draw, events, converter):
    """Sends some earlier changes again, with their tombstones. Only a position tells that they are old."""
    sent, changes = [], []
    for event in events:
        if event.op and changes and converter != "unwrapped" and draw.random() < 0.1:
            start = draw.randrange(len(changes))
            sent += itertools.chain(*changes[start : start + draw.randrange(1, 10)])
        changes += [[]] if event.op else []
        changes[-1].append(event)
        sent.append(event)
    return sent


def in_batches(draw, messages):
    logs = [[each for each in messages if each.partition == number] for number in range(3)]
    while any(logs):
        batch = []
        for log in draw.sample(logs, draw.randint(1, 3)):
            size = draw.choice([1, 2, 5, 30])
            batch += log[:size]
            del log[:size]
        yield batch


def with_holds(draw, events):
    """Gives some changes a value that the stream holds, in a field of their own."""
    columns = COLUMNS | {"odd": TEXT}
    return [
        each._replace(columns=columns, after=each.after | {"odd": "x"})
        if each.after and each.op != "r" and draw.random() < 0.15
        else each
        for each in events
    ]


def check(project, name, seed):
    draw, (converter, settings) = random.Random(f"{name} {seed}"), STREAMS[name]
    source = history(draw, has_truncates=converter != "unwrapped")
    topic = Topic(project, converter)
    first, *rest = source.events
    project.configure(settings | {"checks": "off", "limits": {"new_columns_per_batch": 0}})
    batches = [
        topic.send([first]),
        *in_batches(draw, topic.send(with_repeats(draw, with_holds(draw, rest), converter))),
    ]
    approve_at = draw.randrange(len(batches) * 2)
    for some in (batches[:approve_at], batches[approve_at:]):
        land(project, *some)
        for hold in project.holds():
            project.ask("approve", hold["id"], "--reason", "it is wanted")
    columns = ", ".join(COLUMNS)
    assert current(project, columns, "1, 2") == source.table(), seed
    assert project.holds() == []
    return source, columns


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("seed", range(HISTORIES))
def test_the_current_table_is_the_sources_however_its_changes_arrive(tmp_path, name, seed):
    check(Project(tmp_path, landing=DuckDBLanding(tmp_path).setting), name, seed)


@pytest.mark.parametrize("seed", range(100, 100 + HISTORIES // 2))
def test_so_it_is_on_every_sink_and_after_a_rebuild(project_on, seed):
    source, columns = check(project_on, list(STREAMS)[seed % len(STREAMS)], seed)
    project_on.ask("rebuild", "s")
    assert current(project_on, columns, "1, 2") == source.table()

"""Judges the outcome, knowing only what was produced. It reads the ledger's dead letters with its own SQL."""

import json
import re
from collections import Counter
from itertools import groupby

import pyarrow as pa
import sqlalchemy as sa

from gate.config.load import load_config

_ADDED = re.compile(r'(?:\(|, |ADD COLUMNS? \(?)["`]([^"`_][^"`]*)["`] [A-Za-z]')
# The views that an erasure names, most of them before they are sent.
ERASED_IDS = range(7, 300_000, 10)
_ID = re.compile(rb'"id": (\d+)')


def problems(project, topics, sent, most_view_columns):
    """The kinds of fault, with how often each was found. Empty if the gate kept its promises."""
    found = Counter()
    letters, events = _dead_letters(project), project.events()
    statuses = {each["stream"]: each for each in project.ask("status")}
    for stream, topic in topics.items():
        tables = {name: _rows(project, name) for name in {stream, *_types(events, stream)}}
        rows = [row for each in tables.values() for row in each]
        dead = [each for each in letters if each["stream"].partition("__")[0] == stream]
        expected = {place[1:]: message for place, message in sent.items() if place[0] == stream}
        consumed, family = len(expected), [statuses[name] for name in tables]
        if any(each["event"] == "erased" and each["stream"] == stream for each in events):
            expected = {
                at: each for at, each in expected.items() if int(_ID.search(each.value)[1]) not in ERASED_IDS
            }
        found.update(_misplaced(expected, rows, dead))
        counts = sum(s["dead_lettered"] for s in family), sum(s["erased"] + s["expired"] for s in family)
        found["counts that are not true"] += counts != (len(dead), consumed - len(expected))

        on_topic = {
            (int(headers["driftgate.partition"]), int(headers["driftgate.offset"]))
            for headers in (dict(each.headers()) for each in project.kafka.read(f"{topic}.dlq"))
        }
        found["dead letter not on its topic"] += len(
            {(each["partition"], each["offset"]) for each in dead} - on_topic
        )
        for table, own in ((name, each) for name, each in tables.items() if each):
            columns = {name for name in own[0] if not name.startswith("_")}
            found["columns beyond the caps"] += (
                max(0, len(columns) - most_view_columns) if table == "views" else 0
            )
            found["columns that the log does not match"] += len(
                columns ^ _logged_columns(events, table, found)
            )
            found["in another type's table"] += sum(
                row.get("kind", "") != table.partition("__")[2] for row in own
            )
    published = {json.loads(each.value())["id"] for each in project.kafka.read(project.changes)}
    found["events that the topic does not match"] += len(published ^ {each["id"] for each in events})
    found["broken change log"] += project.cli("log", "--verify").status
    return +found


def _types(events, stream):
    return [each["stream"] for each in events if each["event"] == "new_type" and each["split_from"] == stream]


def _rows(project, table):
    return project.query(f"SELECT * FROM landing.{table} WHERE _partition >= 0")


def _misplaced(expected, rows, dead):
    places = Counter((row["_partition"], row["_offset"]) for row in rows)
    places.update((each["partition"], each["offset"]) for each in dead)
    lost = sorted(expected.keys() - places.keys())
    for _, run in groupby(enumerate(lost), lambda each: (each[1][0], each[1][1] - each[0])):
        (_, (partition, first)), *rest = run
        yield f"lost: {1 + len(rest)} from offset {first} of partition {partition}"
    yield from ("repeated" for count in places.values() if count > 1)
    yield from ("never sent, or erased" for place in places if place not in expected)
    for row in rows:
        values = {
            name: value for name, value in row.items() if value is not None and not name.startswith("_")
        }
        if (message := expected.get((row["_partition"], row["_offset"]))) and values != message.row:
            yield "wrong row"
    for letter in dead:
        if message := expected.get((letter["partition"], letter["offset"])):
            if message.row is not None and not message.may_wait:
                yield "dead-lettered for no fault of its own"
            if letter["value"] != message.value:
                yield "altered dead letter"


def _logged_columns(events, stream, found):
    columns = set()
    for event in (each for each in events if each["stream"] == stream):
        added = {
            name
            for statement in event["ddl"]
            if re.match("CREATE TABLE|ALTER TABLE .* ADD", statement)
            for name in _ADDED.findall(statement)
        }
        if event["event"] == "rebuilt":
            columns.clear()
        found["column logged twice"] += len(columns & added)
        columns |= added
    return columns


def ledger_engine(project):
    url = load_config(project.config).ledger.replace("postgresql:", "postgresql+psycopg:")
    return sa.create_engine(url, poolclass=sa.NullPool)


def _dead_letters(project):
    with ledger_engine(project).connect() as connection:
        chunks = connection.execute(
            sa.text("SELECT stream, content FROM gate_letters WHERE pending IS NULL")
        ).all()
    return [
        row | {"stream": stream}
        for stream, content in chunks
        for row in pa.ipc.open_stream(content).read_all().select(["partition", "offset", "value"]).to_pylist()
    ]

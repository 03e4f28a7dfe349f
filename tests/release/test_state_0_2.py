"""What release 0.2.0 was the first to store must keep working, as each release from then on has stored it."""

from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from tests.release.state import STATES, unpack
from tests.release.story_0_2 import FOLDER, boxes, parcel, person, staged

pytestmark = pytest.mark.slow

LATER = {STATES / "0.2.0.tar.xz", *STATES.glob("*.tar.xz")} - {STATES / "0.1.0.tar.xz"}


@pytest.fixture(params=sorted(LATER), ids=lambda path: path.name)
def stored(request, tmp_path):
    project = unpack(request.param, tmp_path, FOLDER)
    yield project
    assert project.cli("log", "--verify").status == 0


def rows(project, sql):
    return [tuple(row.values()) for row in project.query(sql)]


def test_current_tables_go_on(stored):
    stored.feed({"id": 2, "price": 21}, stream="prices")
    assert rows(stored, "SELECT id, price FROM current.prices ORDER BY id") == [(1, 11), (2, 21)]
    stored.ask("rebuild", "users")
    assert rows(stored, "SELECT id, balance, bio FROM current.users ORDER BY id") == [
        (1, Decimal("25.5"), "Writes compilers"),
        (3, Decimal("1.2345"), "Counts fractions of a cent"),
    ]


def test_an_erased_person_stays_out_and_hashes_still_join(stored):
    stored.feed(person("ann"), person("cy"), stream="people")
    [bob, cy] = stored.rows("people")
    assert cy == {"email": "cy@example.com", "phone": bob["phone"]}
    assert len(bob["phone"]) == 64
    stored.ask("rebuild", "people")
    assert stored.rows("people") == [bob, cy]


def test_protobuf_contexts_and_event_types_go_on(stored):
    [hold] = stored.holds()
    stored.ask("approve", hold["id"], "--convert", "weight", "--reason", "Kilograms")
    stored.feed(parcel("g", id=3, weight=7), stream="parcels")
    assert stored.column("weight", "parcels") == [500, 2000, 7]
    stored.feed(staged(2), stream="staged")
    assert stored.rows("staged") == [{"n": 1}, {"n": 2}]
    stored.feed({"kind": "paid", "sum": 6}, stream="events")
    assert (stored.column("sum", "events__paid"), stored.column("to", "events__sent")) == ([5, 6], ["Oslo"])


def test_a_declaration_and_the_watchs_memory_go_on(stored):
    stored.feed(*boxes(100, factor=2), stream="boxes")
    stored.ask("rebuild", "boxes")
    assert rows(stored, "SELECT count(*), min(weight), max(weight) FROM landing.boxes") == [(2500, 4, 5.9)]
    assert [each["check"] for each in stored.ask("drifts", "boxes")] == ["scale"]


def test_a_half_ingested_file_is_finished(stored):
    result = stored.ask("ingest", "logs", stored.folder / "logs.jsonl")
    assert (result["skipped"], result["landed"]) == (100, 150)
    assert stored.column("n", "logs") == list(range(250))


def test_both_formats_of_the_archive_are_read(stored):
    files = stored.folder.glob(".driftgate/raw/shared/*.parquet")
    assert {pq.read_metadata(each).metadata[b"driftgate.archive.version"] for each in files} == {b"1", b"2"}
    stored.ask("rebuild", "shared")
    assert stored.column("n", "shared") == [0, *[2] * 2000, 1]

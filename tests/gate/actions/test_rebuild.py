import time
from decimal import Decimal
from unittest import mock

import pytest

from gate.actions.archive_maintenance import DAY_SECONDS, FEWEST_MERGED, GRACE_SECONDS, maintain_archive
from gate.actions.shadow_table import ShadowTable
from tests.support.project import decimal, field, record

EVERYTHING = "SELECT * FROM landing.s ORDER BY _partition, _offset"


@pytest.fixture
def maintain(project, clock):
    """Maintains the archive some days from now, and counts the files that are left."""

    def after(days):
        with project.services() as services:
            clock.set(time.time() + days * DAY_SECONDS)
            for _ in range(2):
                maintain_archive(services, services.stream("s"))
                clock.advance(GRACE_SECONDS + 1)
            clock.set(time.time())
            return len(services.archive.list("s"))

    return after


def test_a_rebuild_gives_the_same_table_and_leaves_dead_letters_alone(project_on):
    p = project_on.configure({"consumers": {"c": {"policy": "landing"}}})
    p.feed({"n": 1}, None, b"junk", key=[b"a", b"b", b"c"])
    p.feed({"n": 1.5, "t": "x"}, {"n": [1]}, partition=3)
    p.ask("ingest", "s", p.write("f.json", {"n": 4}))
    before = p.query(EVERYTHING), p.holds(), p.query("SELECT * FROM published.c__s ORDER BY n")
    assert p.ask("rebuild", "s")["landed"] == 4
    assert (p.query(EVERYTHING), p.holds(), p.query("SELECT * FROM published.c__s ORDER BY n")) == before
    p.feed({"n": 5})
    assert len(p.rows()) == 5
    with p.services() as services:
        assert [each.name for each in services.sink.tables("landing")] == ["s"]


def test_a_wrong_factor_is_undone(project_on):
    p = project_on.configure({"consumers": {"finance": {}}})
    v1 = p.register(record(amount=field(decimal(12, 2), unit="USD")))
    v2 = p.register(record(amount=field("long", unit="USD cents")))
    p.feed(v1(amount=Decimal("1.50")), v2(amount=1999))
    p.ask("approve", 1, "--convert", "amount=0.001", "--reason", "a slip")
    p.feed(v2(amount=500))
    assert p.column("amount") == [Decimal("1.5"), Decimal("1.999"), Decimal("0.5")]

    p.ask("revoke", 1, "--reason", "wrong factor")
    p.feed(v2(amount=1))
    p.ask("rebuild", "s", status=1)
    assert ([str(each) for each in p.column("amount")], p.held()) == (["1.50"], [("schema", 3)])
    p.ask("approve", 1, "--convert", "amount", "--reason", "right")
    assert [str(each) for each in p.column("amount")] == ["1.50", "19.99", "5.00", "0.01"]
    assert p.ask("log", "--verify")["intact"]


def test_later_columns_and_mappings_leave_earlier_rows_as_they_were_unless_asked(project):
    project.feed({"tags": [], "n": [], "code": "a"})
    project.feed({"tags": ["x"], "n": 1, "code": 7})
    project.feed({"tags": []}, {"n": True}, {"n": True, "code": 8})
    project.ask("approve", 1, "--new-column", "n=flag", "--reason", "ok")
    project.configure({"json_columns": ["who"]}).feed({"who": {"id": 1}})
    before = project.query(EVERYTHING)
    assert project.column("tags") == [None, ["x"], [], None, None, None]
    project.ask("rebuild", "s")
    assert project.query(EVERYTHING) == before
    project.ask("rebuild", "s", "--afresh")
    assert project.column("tags")[0] == []


def test_a_rename_does_not_reach_back_to_rows_that_landed_before_it(project):
    v1, v2, v3 = (
        project.register(each) for each in (record(b="int"), record(a="int", b="int"), record(b="long"))
    )
    project.feed(v1(b=1), v2(a=2, b=2), v3(b=3))
    project.ask("approve", 1, "--rename", "a=b", "--reason", "ok")
    project.ask("rebuild", "s")
    assert project.rows() == [{"b": 1, "a": None}, {"b": 2, "a": 2}, {"b": None, "a": 3}]


def test_a_revocation_does_not_reach_back_to_rows_from_before_the_approval(project):
    project.configure({"contract": project.write("c.avsc", record(a="long"))}).feed({"a": 1})
    project.configure({"contract": project.write("c.avsc", record(a="long", b="long"))}).feed({"a": 2})
    project.ask("approve", 1, "--accept-breaking", "--reason", "hasty")
    project.feed({"a": 3}, {"a": 4, "b": 4})
    project.ask("revoke", 1, "--reason", "b is needed")
    assert project.ask("rebuild", "s", status=1)["dead_lettered"] == 2
    project.ask("rebuild", "s")
    assert project.column("a") == [1, 4]


def test_without_leaves_a_field_out_until_it_is_brought_back(project):
    project.feed({"id": 1, "who": {"mail": "a"}})
    project.ask("rebuild", "s", "--without", "who")
    project.feed({"id": 2, "who": {"mail": "b"}})
    assert project.rows() == [{"id": 1}, {"id": 2}]
    project.ask("rebuild", "s", "--with", "who")
    assert project.column("who__mail") == ["a", "b"]


@pytest.mark.parametrize(("path", "message"), [("id", "c reads `id`"), ("nope", "no column")])
def test_without_is_refused_for_a_field_that_is_read_or_unknown(project, path, message):
    project.configure({"consumers": {"c": {"reads": ["id"]}}}).feed({"id": 1})
    assert message in project.cli("rebuild", "s", "--without", path).err


def test_what_happens_during_a_rebuild_is_in_its_result(project):
    project.feed({"n": 1}, b"\x00\x00\x00\x00\x01\x04")
    meanwhile = [
        lambda: project.feed({"n": 3, "new": 1}),
        lambda: (project.register(record(n="long")), project.ask("replay", 1)),
    ]
    append = ShadowTable.land_as_before

    def slowly(*arguments):
        append(*arguments)
        if meanwhile:
            meanwhile.pop(0)()

    with mock.patch.object(ShadowTable, "land_as_before", slowly):
        project.ask("rebuild", "s")
    assert project.rows() == [{"n": 1, "new": None}, {"n": 2, "new": None}, {"n": 3, "new": 1}]


def test_expiry_spares_open_holds_and_a_rebuild_loses_no_row(project, maintain):
    project.configure(raw_keep_days=7).feed({"n": 1})
    project.feed({"n": 2}, b"junk")
    assert (maintain(days=6), maintain(days=8)) == (2, 1)
    result = project.cli("rebuild", "s")
    assert (result.status, "the old table: 1 row" in result.out, project.column("n")) == (0, True, [1, 2])
    project.ask("reject", 1, "--reason", "junk")
    assert maintain(days=8) == 0


def test_rows_that_came_while_the_archive_was_off_are_not_lost(project):
    project.configure(raw=False).feed({"n": 1})
    assert project.ask("rebuild", "s")["landed"] == 1
    project.configure(raw="raw").feed({"n": 2})
    assert (project.ask("rebuild", "s")["landed"], project.column("n")) == (2, [1, 2])


def test_small_files_on_an_object_store_are_merged_and_rebuilt_from(project, maintain, s3):
    project.configure(raw=f"s3://{s3.bucket}/raw", raw_options=s3.options)
    for n in range(FEWEST_MERGED):
        project.feed({"n": n})
    assert maintain(days=1) == 1
    project.ask("rebuild", "s")
    assert project.column("n") == list(range(FEWEST_MERGED))


def test_a_missing_archive_file_leaves_the_table_as_it_is(project):
    project.feed({"n": 1})
    next(project.folder.rglob("*.parquet")).unlink()
    assert "is missing" in project.cli("rebuild", "s").err
    assert project.column("n") == [1]

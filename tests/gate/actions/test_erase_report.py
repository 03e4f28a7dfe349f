"""What `erase` says of the values that it has not found, and of the holds that may still have them."""

import pytest

from tests.support.erasures import BOB, counts, erase, traces
from tests.support.markers import MARKER
from tests.support.project import record

WHERE = f"member.email={MARKER}"


def hold_a_rename(project):
    fields = {"member": {"type": "record", "fields": {"email": {"type": "string"}}}}
    project.write("s.yml", {"schema_id": "s", "version": "v1", "fields": fields})
    project.configure({"contract": "s.yml"})
    for name in ("email", "mail"):
        project.feed({"member": {name: MARKER}}, {"member": {name: BOB}})


@pytest.mark.parametrize("remedy", ["other path", "rename"])
def test_a_hold_with_the_value_under_a_new_name_is_named_and_the_advice_removes_it(project, remedy):
    hold_a_rename(project)
    for option in ("--dry-run", "--reason=Asked"):
        result = project.cli("erase", "s", "--where", WHERE, option)
        assert (result.status, MARKER in result.out) == (1, False)
        assert "Hold 1 (open) still has a value's text in 1 record, and has 2 records without" in result.out
    assert "raw.parquet" in traces(project)

    if remedy == "rename":
        approved = project.ask("approve", 1, "--rename", "member.email=member.mail", "--reason", "Renamed")
        assert approved["summary"] == "1 record of hold 1 landed; dropped: 1 record of an erased person."
        assert erase(project, WHERE) == (0, 0, 0)
    else:
        project.ask("reject", 1, "--reason", "Wrong")
        [named] = project.ask("erase", "s", "--where", WHERE, "--dry-run", status=1)["holds"]
        assert named.startswith("Hold 1 (rejected) still has")
        assert erase(project, WHERE, f"member__mail={MARKER}") == (0, 1, 1)

    assert traces(project, "landing.s") == set()


def test_a_hold_that_lacks_the_field_is_named_though_a_number_has_no_text(project):
    first, renamed = (project.register(record(**{name: "long"})) for name in ("id", "member"))
    project.feed(first(id=1005), renamed(member=1005), b"\0broken")

    report = project.ask("erase", "s", "--where", "id=1005", "--dry-run")

    [named] = report["holds"]
    assert named.endswith("(open) has 1 record without `id` to match.")
    assert project.ask("erase", "s", "--where", "id=1", "--where", "member=1005", "--dry-run")["holds"] == []


@pytest.mark.parametrize("settings", [{}, {"raw": False, "protect": {"email": "hash", "_key": "hash"}}])
def test_values_that_match_nothing_are_named_by_their_place(project, settings):
    project.configure(settings, protect_key="k" * 64)
    corrupt = b'{"email": "cy@example.com'
    project.feed({"email": MARKER}, {"email": BOB}, corrupt, key=[b"a", b"b", b"c"])
    people = project.folder / "people.txt"
    people.write_text(f"email={MARKER}\n\nemail='{BOB}'\nemail={BOB},\nemail=cy@example.com\n")
    where = "--where", "_key=b", "--where", "_key=z"

    for option in ("--dry-run", "--reason=Asked"):
        out = project.cli("erase", "s", *where, "--from", people, option).out
        assert f"3 of 6 values matched nothing: --where number 2; {people}, lines 3, 4." in out
        assert BOB not in out
    assert project.ask("erase", "s", "--from", people, "--dry-run")["unmatched_lines"] == [1, 3, 4, 5]


def test_a_columns_name_stands_for_its_field(project):
    people = {"member": {"email": MARKER}}, {"long" * 20: MARKER}, {"a__b": MARKER}
    project.feed(*people, {"member": {"email": BOB}})
    columns = {name for row in project.rows() for name, value in row.items() if value == MARKER}
    assert "member__email" in columns
    assert "long" * 20 not in columns

    assert erase(project, *(f"{name}={MARKER}" for name in columns)) == (3, 0, 3)
    project.feed(*people)

    assert counts(project) == (1, 0, 6)
    assert "no field `member__emial`" in project.cli("erase", "s", "--where=member__emial=x", "--dry-run").err

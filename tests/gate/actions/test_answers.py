"""A person's answers to a drift in values: accepting it, or declaring what happened."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

from gate.decide.declaration import Declaration, conversion, with_offsets_ended
from gate.decide.state import StreamState
from gate.ledger import value_profiles
from gate.model.correction import Correction, OffsetRange
from tests.support.console import Page, console
from tests.support.project import Project, decimal, field, logical, record
from tests.support.watched import RULES

POUND = 0.45359237
WHY = ("--reason", "the scales were changed")


def weights(seed, factor=1, count=300):
    return (np.random.default_rng(seed).lognormal(1, 0.3, count) * factor).round(3).tolist()


def weighed(project, seed, factor=1, count=300, version=dict):
    project.feed(*[version(weight=each) for each in weights(seed, factor, count)])


def found(project):
    return [
        (each["path"], each["kind"]) for event in project.events("value_drift") for each in event["changes"]
    ]


def states(project):
    return [(each["state"], each["answer"]) for each in project.ask("drifts", "s")]


def test_a_schema_in_pounds_is_named_drawn_declared_rebuilt_and_revoked(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker).configure()
    old = project.register(record(weight=field("double", unit="kg")))
    new = project.register(record(weight=field("double", unit="kg"), note=field("string", default="")))
    weighed(project, 0, count=2000, version=old)
    true, sent = weights(1, count=400), []
    for number, each in enumerate(true):
        sent.append(new(weight=each / POUND, note="") if number % 4 == 0 else old(weight=each))
    project.feed(*sent)

    [event] = project.events("value_drift")
    assert "since s-value v2, which has 25% of records" in event["summary"]
    assert "× 2.2, which is lb instead of kg" in event["summary"]
    with console(project) as client:
        page = Page(client.get("log/3"))
    assert "s-value v1 75% of records before" in page.text
    assert "s-value v2 25% of records before" in page.text
    assert f"driftgate declare s weight --schema id:{new.id} --factor 1/2.204623 --dry-run" in page.text

    declare, landed = ("declare", "s", "weight", "--schema", "v2", "--unit", "lb"), project.column("weight")
    dry_run = project.ask(*declare, "--dry-run")
    assert (dry_run["rows"], float(dry_run["examples"][0]["after"])) == (100, pytest.approx(true[0]))
    assert states(project) == [("open", None)]
    answer = project.ask(*declare, *WHY)["answer"]
    assert (project.column("weight"), states(project)) == (landed, [("declared", answer)])

    weighed(project, 2, 1 / POUND, version=lambda weight: new(weight=weight, note=""))
    later = weights(2, 1 / POUND)
    assert project.column("weight")[2400:] == pytest.approx([each * POUND for each in later])
    project.ask("rebuild", "s")
    assert project.column("weight")[2000:] == pytest.approx(true + [each * POUND for each in later])
    assert found(project) == [("weight", "scale")]

    project.ask("revoke", answer, *WHY)
    project.ask("rebuild", "s")
    assert project.column("weight") == landed + later
    assert project.kinds()[-4:] == ["declared", "rebuilt", "revoked", "rebuilt"]
    assert project.cli("revoke", answer, *WHY).status == 2
    assert project.cli("log", "--verify").status == 0


def test_every_kind_of_column_converts_in_every_sink(project_on):
    p = project_on.configure({"current": {"key": ["id"]}})
    lines = {"type": "array", "items": record("Line", price="double", sku="string")}
    fields = {"heat": "double", "net": decimal(8, 2), "grams": "int", "at": logical("timestamp-millis")}
    version = p.register(record(id="int", **fields, sizes={"type": "array", "items": "long"}, lines=lines))
    values = {"heat": 212.0, "net": Decimal("10.01"), "grams": 2, "at": 0, "sizes": [1, 2]}
    p.feed(*[version(id=each, **values, lines=[{"price": 1.5, "sku": "a"}]) for each in range(3)])
    for path, *how in (
        ("heat", "--unit", "°F", "--to", "°C"),
        ("net", "--factor", "1.19", "--round"),
        ("grams", "--unit", "kg", "--to", "g"),
        ("at", "--hours", "5.5"),
        ("sizes", "--factor", "10"),
        ("lines[].price", "--factor", "2", "--add", "0.25"),
    ):
        assert p.ask("declare", "s", path, "--offsets", "0:1-1", *how, *WHY)["rows"] == 1
    p.ask("rebuild", "s")
    names = 'heat, net, grams, "at", sizes, CAST(lines AS VARCHAR) AS lines'
    query = f'SELECT {names} FROM "current".s ORDER BY id'
    first, second, third = ([*each.values()] for each in p.query(query))
    assert first == third
    assert first[:5] == [212, Decimal("10.01"), 2, datetime(1970, 1, 1, tzinfo=UTC), [1, 2]]
    assert second[:5] == [100, Decimal("11.91"), 2000, datetime(1970, 1, 1, 5, 30, tzinfo=UTC), [10, 20]]
    assert json.loads(second[5]) == [{"price": 3.25, "sku": "a"}]


def test_mistakes_are_named_and_a_later_record_that_does_not_convert_is_a_dead_letter(project):
    project.configure({"current": {"key": ["id"]}})
    project.feed({"id": 1, "cents": 250, "name": "a"})
    project.ask("ingest", "s", project.write("late.jsonl", '{"id": 2, "cents": 300}'))
    assert (
        project.ask("declare", "s", "cents", "--file", "late.jsonl", "--factor", "1/100", *WHY)["rows"] == 1
    )
    for options, message in (
        ("cents --offsets 0 --factor 1/100", "1 of 1 row would not be exactly an int64. Add --round"),
        ("cents --offsets 0 --factor 1e30", "would not be exactly"),
        ("cents --offsets 0:5-2 --factor 2", "is no range of offsets"),
        ("cents --offsets 0 --factor 1/0", "is no number"),
        ("cents --offsets 0 --factor 1", "would change nothing"),
        ("cents --offsets 0 --unit lb", "Name it with --to"),
        ("cents --offsets 0 --unit lb --to m", "No exact conversion"),
        ("cents --offsets 0 --hours 2", "leave out --hours"),
        ("cents --factor 2", "Name the records"),
        ("cents --offsets 0", "Say what happened"),
        ("cents --schema v9 --factor 2", "does not name one schema"),
        ("cents --file lat.jsonl --factor 2", "Did you mean `late.jsonl`"),
        ("cents --offsets=-1:0-5 --factor 2", "Answer 1 already converts"),
        ("cent --offsets 0 --factor 2", "Did you mean `cents`"),
        ("name --offsets 0 --factor 2", "Only numbers, and times with --hours"),
        ("name --offsets 0 --hours 2", "would not be a time"),
        ("id --offsets 0 --factor 2", "`current.key` goes by `id`"),
    ):
        result = project.cli("declare", "s", *options.split(), *WHY)
        assert (result.status, message in result.err) == (2, True), result.err
    assert "has no open drift" in project.cli("accept", "s", "cents", *WHY).err

    project.ask("declare", "s", "cents", "--offsets", "0:1-", "--factor", "1/100", *WHY)
    project.feed({"id": 3, "cents": 700}, {"id": 4, "cents": 750})
    assert (sorted(project.column("cents")), project.held()) == ([7, 250, 300], [("record", 1)])


def test_an_accepted_level_is_quiet_until_that_is_revoked(project, clock):
    weighed(project, 0, count=2000)
    weighed(project, 1, 2)
    answer = project.ask("accept", "s", "weight", *WHY)["answer"]
    for seed, factor in ((2, 1), (3, 1), (4, 2)):
        clock.advance(2 * 86_400)
        weighed(project, seed, factor)
    assert states(project) == [("accepted", answer)]
    project.ask("revoke", answer, *WHY)
    weighed(project, 5, 2)
    assert states(project) == [("revoked", answer), ("open", None)]


@pytest.mark.parametrize("way_out", ["approve", "declare"])
def test_a_shift_can_hold_and_has_two_ways_out(project, way_out):
    project.configure({"checks": {"scale": "hold"}})
    weighed(project, 0, count=2000)
    for seed, factor, count in ((1, 2, 300), (2, 2, 20), (3, 1, 20), (4, 2, 300)):
        weighed(project, seed, factor, count)
    assert (project.held(), found(project)) == ([("record", 620)], [("weight", "scale")])
    assert "`driftgate approve 1` accepts it" in project.cli("accept", "s", "weight", *WHY).err
    if way_out == "declare":
        ranges = ("--offsets", "0:2000-2319", "--offsets", "0:2340-")
        project.ask("declare", "s", "weight", *ranges, "--factor", "0.5", *WHY)
    assert project.ask("replay" if way_out == "declare" else "approve", 1, *WHY)["landed"] == 620
    for seed in (5, 6):
        weighed(project, seed, 2)
    assert (project.held(), found(project)) == ([], [("weight", "scale")])
    assert states(project)[0] == ("approved" if way_out == "approve" else "replayed", 1)
    assert np.median(project.column("weight")[-600:]) == pytest.approx(
        np.e * (2 if way_out == "approve" else 1), rel=0.1
    )


def test_an_older_declaration_does_not_answer_a_later_hold(project):
    project.configure({"checks": {"scale": "hold"}})
    weighed(project, 0, count=2000)
    project.ask("declare", "s", "weight", "--offsets", "0:0-9", "--factor", "2", *WHY)
    weighed(project, 1, 2)
    project.cli("replay", 2, *WHY)
    assert project.held() == [("record", 300)]
    project.ask("approve", 2, *WHY)
    weighed(project, 2, 2)
    assert project.held() == []


@pytest.mark.parametrize(("factor", "check"), [(-1, "sign"), (1000, "magnitude"), (2, "scale")])
def test_a_conversion_that_outlasts_its_fault_is_a_drift_too(project, factor, check):
    weighed(project, 0, count=2000)
    weighed(project, 1, factor)
    advice = project.cli("drifts", "s").out.splitlines()[-1].split()
    assert advice[-1] == "--dry-run"
    project.ask(*advice[2:-1], *WHY)
    weighed(project, 2, factor)
    assert np.median(project.column("weight")[-300:]) == pytest.approx(np.e, rel=0.1)
    assert found(project) == [("weight", check)]
    weighed(project, 3)
    assert found(project) == [("weight", check)] * 2


def test_a_time_in_text_moves_and_keeps_its_form(project):
    project.configure().feed({"at": "2026-12-31T22:15:07.50Z"}, {"at": "2026-03-04 01:00"}, {"at": None})
    project.ask("declare", "s", "at", "--offsets", "0", "--hours", "5.5", *WHY)
    project.feed({"at": "noon"})
    assert project.held() == [("record", 1)]
    project.ask("rebuild", "s")
    assert project.column("at") == ["2027-01-01T03:45:07.50Z", "2026-03-04 06:30", None]


def test_a_protected_column_leaves_nothing_in_the_memory_or_the_log(project):
    def remembered():
        with project.services() as services, services.ledger.reading() as connection:
            return value_profiles.read(connection, "s")

    people = [{"name": f"Annika{each % 3}", "pay": pay} for each, pay in enumerate(weights(0, count=2000))]
    project.configure().feed(*people)
    project.feed(*people[:10])
    assert (b"Annika" in remembered()["history"], len(remembered())) == (True, 4)
    project.configure({"protect": {"name": "keep", "pay": "keep"}}).ask("apply")
    project.feed(*[{"name": "Annika0", "pay": each * 3} for each in weights(1)])
    assert (b"Annika" in remembered()["history"], b"pay" in remembered()["history"]) == (False, False)
    assert (sorted(remembered()), found(project)) == (["history", "profiles", "window"], [])
    project.feed(*[{"name": None, "pay": 1.5}] * 300)
    assert found(project) == [("name", "null_rate")]


@pytest.mark.parametrize("unit", ["degF", "F"])
def test_temperatures_convert_exactly(unit):
    factor, added = conversion(Declaration("t", unit=unit), "K", is_time=False)
    assert 32 * factor + added == Decimal("273.15")


def test_declared_offsets_do_not_reach_into_a_new_topic():
    state = StreamState(RULES, corrections=(Correction(1, "x", "2", offsets=(OffsetRange(0, 5),)),))
    [correction] = with_offsets_ended(state, 100).corrections
    partitions, offsets, serials = np.zeros(3), np.array([4, 5, 5]), np.array([4, 5, 105])
    assert correction.covers(partitions, offsets, np.zeros(3), serials).tolist() == [False, True, False]

import json
import shlex
from decimal import Decimal
from unittest import mock
from unittest.mock import ANY

import pytest

from gate.pipeline.pipeline import Pipeline
from tests.support.project import decimal, field, logical, optional, record

LONGS = {"type": "map", "values": "long"}


def orders(type_, unit, **more):
    return record(id="long", amount=field(type_, unit=unit), **more)


def approve(project, *options, status=0):
    return project.ask("approve", project.holds()[0]["id"], "--reason", "agreed", *options, status=status)


def refusal(project, *options):
    before = project.events()
    result = project.cli("approve", 1, "--reason", "agreed", *options)
    assert (result.status, project.events()) == (2, before)
    return result.err


@pytest.fixture
def cents(project):
    project.configure({"consumers": {"finance": {"reads": ["id", "amount"]}}})
    project.v1, project.v2 = (
        project.register(orders(decimal(12, 2), "USD")),
        project.register(orders("long", "USD cents")),
    )
    project.feed(project.v1(id=1, amount=Decimal("1.50")), project.v2(id=2, amount=1999))
    return project


def test_a_conversion_lands_the_hold_and_stays_in_force(cents):
    assert approve(cents, "--convert", "amount", "--by", "ops")["landed"] == 1
    v3 = cents.register(orders("long", "USD cents", note=optional("string")))
    cents.feed(cents.v2(id=3, amount=1), cents.v1(id=4, amount=Decimal(2)), v3(id=5, amount=250, note="x"))
    amounts = [Decimal(each) for each in ("1.50", "19.99", "0.01", "2", "2.50")]
    assert (cents.column("amount"), cents.holds()) == (amounts, [])
    assert [row["amount"] for row in cents.query("SELECT * FROM published.finance__s ORDER BY id")] == amounts
    assert [each["path"] for each in cents.events()[-1]["changes"]] == ["note"]
    (event,) = cents.events("approved")
    assert (event["by"], event["reason"], event["hold"], event["route"]) == ("ops", "agreed", 1, "channel")
    assert cents.ask("status")[0] | {"lag": 0} == {
        "stream": "s",
        "state": "no_worker",
        "reason": ANY,
        "since": None,
        "note": None,
        "landed": 5,
        "dead_lettered": 0,
        "erased": 0,
        "expired": 0,
        "columns": 3,
        "open_holds": 0,
        "lag": 0,
        "paused": [],
    }


def test_producers_that_keep_the_old_unit_may_evolve_too(cents):
    approve(cents, "--convert", "amount")
    cents.feed(
        cents.register(orders(decimal(12, 2), "USD", note=optional("string")))(id=3, amount=Decimal(2))
    )
    assert (cents.column("id"), cents.holds()) == ([1, 2, 3], [])


def test_a_dry_run_shows_the_rows_and_changes_nothing(cents):
    before = cents.events(), cents.holds(), cents.rows()
    preview = cents.ask("approve", 1, "--convert", "amount", "--dry-run")
    assert [row["amount"] for row in preview["rows"]] == [Decimal("19.99")]
    assert "19.99" in cents.cli("approve", 1, "--convert", "amount", "--dry-run").out
    assert (cents.events(), cents.holds(), cents.rows()) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no column may hold both"),
        (["--accept-breaking"], "no column may hold both"),
        (["--convert", "price"], "have no `price`"),
        (["--convert", "amount=0"], "not a factor"),
        (["--convert", "amount=1/0"], "not a factor"),
        (["--convert", "amount=1e999999999"], "not a factor"),
        (["--convert", "id=2"], "could not tell these records from the others"),
        (["--new-column", "amount"], "PATH=NAME"),
        (["--new-column", "amount=id"], "is taken"),
        (["--same-meaning", "amount"], "did not change"),
        (["--reason", " "], "reason is empty"),
    ],
)
def test_a_wrong_approval_is_refused_with_the_way_on(cents, options, message):
    assert message in refusal(cents, *options)


def test_an_integer_column_widens_to_hold_a_conversion(project):
    project.feed(
        project.register(orders("int", "USD"))(id=1, amount=3),
        project.register(orders("int", "USD cents"))(id=2, amount=199),
    )
    approve(project, "--convert", "amount")
    assert project.column("amount") == [3, Decimal("1.99")]


def test_a_value_that_does_not_convert_exactly_stays_held(project):
    minutes, seconds = (project.register(orders("int", unit)) for unit in ("minutes", "seconds"))
    project.feed(minutes(id=1, amount=3), seconds(id=2, amount=90), seconds(id=3, amount=100))
    result = approve(project, "--convert", "amount", status=1)
    assert (result["landed"], project.column("amount"), project.held()) == (
        1,
        [3, Decimal("1.5")],
        [("record", 1)],
    )


def test_currencies_need_a_factor_or_a_new_column(project):
    usd, eur = project.register(orders("long", "USD")), project.register(orders("long", "EUR"))
    project.feed(usd(id=1, amount=3), eur(id=2, amount=4))
    assert "no exact factor" in refusal(project, "--convert", "amount")
    approve(project, "--new-column", "amount=amount_eur")
    project.feed(usd(id=3, amount=5), eur(id=4, amount=6))
    assert (project.column("amount"), project.column("amount_eur")) == (
        [3, None, 5, None],
        [None, 4, None, 6],
    )


def test_producers_on_both_sides_of_a_new_column_may_evolve(project):
    def send(unit, **more):
        project.feed(project.register(orders("long", unit, **more))(id=1, amount=1))

    send("USD")
    send("EUR")
    approve(project, "--new-column", "amount=amount_eur")
    for unit in ("USD", "EUR"):
        send(unit, note=optional("string"))
    assert (project.column("amount"), project.holds()) == ([1, None, 1, None], [])


def test_a_rename_lands_in_the_old_column(project):
    v1, v2 = project.register(record(mail="string")), project.register(record(email="string"))
    project.feed(v1(mail="a"), v2(email="b"))
    assert "--accept-breaking" in refusal(project)
    approve(project, "--rename", "mail=email")
    project.feed(v1(mail="c"), v2(email="d"), {"email": "e"})
    assert project.rows() == [{"mail": each} for each in "abcde"]


def test_a_renamed_field_in_another_unit_never_lands_unconverted(project):
    v1, v2 = (
        project.register(record(a=field("long", unit="USD"))),
        project.register(record(cents=field("long", unit="USD cents"))),
    )
    project.feed(v1(a=1), v2(cents=250))
    approve(project, "--rename", "a=cents", "--convert", "cents")
    project.feed({"cents": 300}, v2(cents=1))
    assert (project.column("a"), project.held()) == ([1, Decimal("2.5"), Decimal("0.01")], [("schema", 1)])


def test_a_renamed_field_may_be_named_as_its_producer_names_it(project):
    old, renamed, finer = (
        project.register(record(**{name: field("long", unit=unit)}))
        for name, unit in (("a", "ms"), ("b", "ms"), ("b", "s"))
    )
    project.feed(old(a=1), renamed(b=2))
    approve(project, "--rename", "a=b")
    project.feed(finer(b=3))
    approve(project, "--convert", "b")
    assert project.column("a") == [1, 2, 3000]


def test_a_reworded_meaning_lands_untouched(project):
    project.feed(
        *(project.register(record(x=field("int", meaning=each)))(x=1) for each in ("Total", "The total"))
    )
    approve(project, "--same-meaning", "x")
    assert project.column("x") == [1, 1]


def test_exploding_keys_land_as_json(project):
    project.feed(*({"id": n, "hits": {f"u{n}": 1}} for n in range(100)))
    assert "--as-json hits" in refusal(project)
    approve(project, "--as-json", "hits")
    project.feed({"id": 100, "hits": {"u100": 1}})
    assert project.rows() == [{"id": n, "hits": f'{{"u{n}":1}}'} for n in range(101)]


def test_a_conversion_reaches_inside_a_json_column(project):
    def legs(unit):
        return project.register(
            record(legs={"type": "array", "items": record("Leg", far=field("long", unit=unit))})
        )

    project.feed(legs("m")(legs=[{"far": 1}]), legs("km")(legs=[{"far": 2}, {"far": 3}]))
    approve(project, "--convert", "legs[].far")
    assert [json.loads(each) for each in project.column("legs")] == [
        [{"far": 1}],
        [{"far": 2000}, {"far": 3000}],
    ]


def test_approving_a_limit_lifts_the_pace_but_not_the_total(project):
    project.configure({"limits": {"new_columns_per_batch": 1, "columns": 4}}).feed({"a": 1})
    project.feed({"b": 1, "c": 1})
    approve(project)
    project.feed({"d": 1, "e": 1})
    assert "limits.columns" in project.cli("approve", 2, "--reason", "more").err
    project.configure({"limits": {"columns": 5}}).ask("replay", 2)
    assert list(project.rows()[0]) == list("abcde")


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        (record(x=field("long", unit="s")), record(x=field("long", unit="ms")), {}),
        (record(x=field("long", unit="USD")), record(x=field("long", unit="EUR")), {}),
        (record(x=field("long", meaning="gross")), record(x=field("long", meaning="net, it's less")), {}),
        (record(x=logical("timestamp-millis")), record(x=logical("local-timestamp-millis")), {}),
        (record(x="long"), record(x="boolean"), {"x": True}),
        (record(x="long"), record(x=record("X", y="long")), {"x": {"y": 1}}),
        (record(x="long"), record(x="int"), {}),
        (
            record(x="long", m=field(LONGS, unit="s")),
            record(x="long", m=field(LONGS, unit="ms")),
            {"m": {"k": 1}},
        ),
        (record(x="long"), record(y=field("long", aliases=["x"])), {"y": 1}),
        (record(x="long", y=optional("long")), record(x="long"), {}),
        (record(x="long"), record(y="long"), {"y": 1}),
    ],
)
def test_the_command_that_a_hold_shows_resolves_it(project, old, new, values):
    project.configure({"consumers": {"c": {}}})
    project.feed(project.register(old)(x=1, m={}), project.register(new)({"x": 1} | values))
    details = project.ask("holds", 1)
    assert [each["name"] for each in details["matrix"]] == ["table", "c"]
    assert json.loads(details["samples"][0]["value"]).keys() == {each["name"] for each in new["fields"]}
    assert details["next"] in project.cli("holds", 1).out
    project.ask(*shlex.split(details["next"])[1:])
    assert (len(project.rows()), project.holds()) == (2, [])


def test_a_rejected_hold_is_closed_and_keeps_its_records(cents):
    cents.ask("reject", 1, "--reason", "a bad deploy")
    assert (cents.holds(), cents.ask("holds", 1)["records"], cents.ask("status")[0]["dead_lettered"]) == (
        [],
        1,
        1,
    )
    assert cents.cli("reject", 1, "--reason", "again").status == 2
    cents.ask("approve", 1, "--convert", "amount", "--reason", "it was meant after all")
    assert cents.column("id") == [1, 2]


def test_an_approval_that_was_cut_short_is_finished_by_running_it_again(cents):
    cents.configure(batch={"records": 1})
    cents.feed(cents.v2(id=3, amount=1))
    calls, replay = iter([False, True]), Pipeline.replay

    def dying(*arguments, **options):
        if next(calls):
            raise MemoryError
        return replay(*arguments, **options)

    with mock.patch.object(Pipeline, "replay", dying), pytest.raises(MemoryError):
        approve(cents, "--convert", "amount")
    assert (cents.column("id"), cents.ask("holds", 1)["next"]) == ([1, 2], "driftgate replay 1")
    assert "approved already" in refusal(cents, "--convert", "amount=0.1")
    approve(cents, "--convert", "amount")
    assert (cents.column("id"), cents.holds(), len(cents.events("approved"))) == ([1, 2, 3], [], 1)


def test_an_unknown_schema_is_replayed_once_it_is_registered(project):
    project.feed(b"\x00\x00\x00\x00\x01\x0e")
    assert "nothing to approve" in refusal(project)
    project.register(record(n="int"))
    project.ask("replay", 1)
    assert (project.rows(), project.kinds()) == ([{"n": 7}], ["held", "created", "replayed"])


@pytest.mark.parametrize("command", ["holds", "replay", "approve", "reject", "revoke"])
def test_a_hold_that_does_not_exist_is_named(project, command):
    result = project.cli(command, 10**30, *([] if command == "holds" else ["--reason", "x"]))
    assert (result.status, "There is no hold" in result.err) == (2, True)


def test_a_paused_partition_waits_for_its_hold_and_the_others_do_not(project):
    project.configure({"on_hold": "pause"})
    feed = [{"n": 1}, {"n": [2]}, {"n": 3, "later": 1}]
    project.feed(*feed)
    project.feed(*feed, start=0)
    project.feed({"n": 10}, partition=1)
    assert (project.rows(), project.ask("status")[0]["paused"]) == ([{"n": 1}, {"n": 10}], [0])
    project.ask("reject", 1, "--reason", "junk")
    project.feed(*feed, start=0)
    assert project.column("n") == [1, 3, 10]


def test_the_advised_conversion_works_for_a_name_with_an_equals_sign(project):
    def version(unit):
        return project.register(
            {"type": "object", "properties": {"n=2": {"type": "integer", "unit": unit}}}, kind="JSON"
        )

    project.feed(version("g")({"n=2": 500}), version("kg")({"n=2": 3}))
    advice = project.ask("holds", 1)["next"]
    assert advice == """driftgate approve 1 --convert '"n=2"' --reason "...\""""
    project.ask(*shlex.split(advice)[1:])
    assert [list(row.values()) for row in project.rows()] == [[500], [3000]]
    assert project.ask("erase", "s", "--where", '"n=2"=500', "--dry-run")["rows"] == 1

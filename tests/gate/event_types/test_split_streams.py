"""`split_by`: each event type of a topic has a table, a contract, consumers, holds and caps of its own."""

import json
import shlex

import pytest

from gate.actions.status import known_streams
from gate.config.load import load_config
from registry.store import Registry
from registry.store.records import Config, Submission
from registry.store.settings import update_config
from tests.support.project import Version, field, optional, record

CREATED = record("shop.Created", id="long", amount=field("long", unit="USD"))
IN_CENTS = record("shop.Created", id="long", amount=field("long", unit="USD cents"))
SHIPPED = record("shop.Shipped", id="long", carrier="string")


def counts(project):
    with project.services() as services:
        found = {each.name: services.snapshot(each).progress for each in known_streams(services)}
    return {name: (each.landed, each.dead_lettered) for name, each in found.items()}


def follow_advice(project, hold):
    command = project.ask("holds", hold["id"])["next"].replace('"..."', "agreed")
    return project.ask(*shlex.split(command)[1:])


@pytest.fixture
def versions(project):
    return project.register(CREATED, "s-shop.Created"), project.register(SHIPPED, "s-shop.Shipped")


def test_each_record_name_has_its_table_and_its_holds(project, versions):
    created, shipped = versions
    cents = project.register(IN_CENTS, "s-shop.Created")
    project.configure({"split_by": "record"})
    project.feed(
        created(id=1, amount=5), shipped(id=1, carrier="post"), cents(id=2, amount=600), None, b"\x00junk"
    )
    project.feed(shipped(id=2, carrier="van"))

    assert project.rows("s__created") == [{"id": 1, "amount": 5}]
    assert project.column("_offset", "s__shipped") == [1, 5]
    assert project.column("_tombstone") == [True]
    assert counts(project) == {"s": (1, 1), "s__created": (1, 1), "s__shipped": (2, 0)}
    new = [(each["stream"], each["type"]) for each in project.events("new_type")]
    assert new == [("s__created", "shop.Created"), ("s__shipped", "shop.Shipped")]

    [hold] = [each for each in project.holds() if each["stream"] == "s__created"]
    follow_advice(project, hold)
    assert project.ask("rebuild", "s__created")["landed"] == 2
    assert project.column("amount", "s__created") == [5, 6]
    assert project.cli("log", "--verify").status == 0


def test_a_type_has_the_streams_settings_with_its_own_on_top(project, versions):
    created, shipped = versions
    project.write("created.avsc", IN_CENTS)
    own = {"Shipped": {"table": "parcels", "consumers": {"depot": {"reads": ["carrier"]}}}}
    project.configure(
        {"split_by": "record", "contract": "created.avsc", "consumers": {"finance": {}}, "types": own}
    )
    project.feed(created(id=1, amount=5), shipped(id=1, carrier="post"))

    assert [(each["stream"], each["changes"][0]["kind"]) for each in project.holds()] == [
        ("s__created", "unit_changed")
    ]
    assert project.rows("parcels") == [{"id": 1, "carrier": "post"}]
    views = project.query("SELECT table_name FROM information_schema.tables WHERE table_schema = 'published'")
    assert {each["table_name"] for each in views} == {
        "finance__s",
        "finance__s__created",
        "depot__s__shipped",
    }


def test_a_union_of_references_lands_by_branch_and_an_older_union_is_excused(project):
    def union(*branches):
        """Registers each record, and a union that refers to them."""
        references = []
        for schema, version in branches:
            project.register(schema, f"{schema['name']}-value")
            references.append(
                {"name": schema["name"], "subject": f"{schema['name']}-value", "version": version}
            )
        names = ["null", *(each["name"] for each in references)]
        body = {"schema": json.dumps(names), "references": references}
        with Registry.open(load_config(project.config).registry.store) as registry:
            with registry.writing() as tables:
                update_config(tables, "s-value", Config(compatibility="NONE"))
            id_ = registry.register("s-value", Submission.model_validate(body)).schema.id
        return Version(id_, ["null", *(schema for schema, _ in branches)], "AVRO")

    project.configure({"split_by": "record"})
    noted = record("shop.Created", id="long", amount=field("long", unit="USD"), note="string")
    old, new = union((CREATED, 1), (SHIPPED, 1)), union((SHIPPED, 1), (noted, 2))
    project.feed(
        new(("shop.Created", {"id": 2, "amount": 6, "note": "n"})),
        new(("shop.Shipped", {"id": 2, "carrier": "van"})),
    )
    project.feed(old(("shop.Created", {"id": 1, "amount": 5})))

    assert project.holds() == []
    assert project.rows("s__created") == [
        {"id": 2, "amount": 6, "note": "n"},
        {"id": 1, "amount": 5, "note": None},
    ]
    assert project.rows("s__shipped") == [{"id": 2, "carrier": "van"}]


def test_a_one_of_lands_by_the_branch_that_a_record_is_valid_under(project):
    def shape(name, type_, **more):
        return {"type": "object", "properties": {name: {"type": type_}}, "required": [name], **more}

    project.configure({"split_by": "record"})
    project.register(shape("amount", "integer", title="Created"), "a", "JSON")
    project.register(shape("carrier", "string"), "b", "JSON")
    references = [
        {"name": name, "subject": name[0], "version": 1} for name in ("a.json", "boxed.schema.json")
    ]
    either = project.register(
        {"oneOf": [{"$ref": each["name"]} for each in references]}, "s-value", "JSON", references
    )
    project.feed(
        either(amount=5), either(carrier="van"), either(amount=1, carrier="both"), either(amount="x")
    )

    assert project.rows("s__created") == [{"amount": 5}]
    assert project.rows("s__boxed") == [{"carrier": "van"}]
    assert counts(project)["s"] == (0, 2)


def test_a_field_splits_plain_json_and_avro(project):
    project.configure({"split_by": {"field": "meta.kind"}})
    avro = project.register(record(meta=record("Meta", kind=optional("string")), n="long"))
    kinds = ["Paid", 7, True, None, "", ["Paid"], 1.5]
    plain = [{"meta": {"kind": each}, "n": at} for at, each in enumerate(kinds)]
    project.feed(
        *plain[:4],
        b'{"meta": {"kind": "Paid"}, "n": 8, "ratio": NaN}',
        {"n": 9},
        b"{",
        avro(meta={"kind": "Sent"}, n=10),
    )
    project.feed(*plain[4:])

    tables = {name: project.column("n", f"s__{name}") for name in ("paid", "7", "true", "sent")}
    assert tables == {"paid": [0, 8], "7": [1], "true": [2], "sent": [10]}
    assert sum(counts(project)["s"]) == 6


def test_names_that_clash_or_are_unusual_get_tables_of_their_own(project):
    names = [
        b"order.paid",
        b"Order.Paid",
        b'x"; DROP TABLE s; --',
        b"../up",
        b"\xff",
        b"long" * 100,
        b"order.paid",
    ]
    project.configure({"split_by": {"header": "type"}})
    project.feed(*({"n": n} for n in range(len(names))), headers=[[("type", each)] for each in names])
    project.feed(None, headers=[[("type", b"Order.Paid")]])

    streams = [each["stream"] for each in project.events("new_type")]
    assert streams[0] == "s__order.paid"
    assert [project.column("n", each) for each in streams] == [[0, 6], [1, None], [2], [3], [4], [5]]


def test_types_past_the_cap_are_held_and_an_approval_admits_only_those_that_it_showed(project):
    project.configure({"split_by": {"field": "kind"}, "limits": {"types": 1}, "types": {"z": None}})
    project.feed({"kind": "a"}, {"kind": "b"}, {"kind": "z"}, {"n": 1})
    project.feed({"kind": "c"}, {"kind": "a"})

    [hold] = project.holds()
    assert (hold["stream"], hold["cause"], hold["records"]) == ("s", "limit", 2)
    assert "2 new event types would pass the cap on tables (limits.types): `b` and `c`" in hold["summary"]
    assert follow_advice(project, hold)["landed"] == 2
    project.feed({"kind": "b"}, {"kind": "d"})
    assert counts(project) == {"s": (1, 1), "s__a": (2, 0), "s__b": (2, 0), "s__c": (1, 0), "s__z": (1, 0)}
    assert project.ask("rebuild", "s")["landed"] == 1


def test_ids_mistaken_for_types_make_one_hold_that_points_at_the_setting(project):
    project.configure({"split_by": {"field": "id"}, "limits": {"types": 0}})
    project.feed(*({"id": n, "kind": "a"} for n in range(500)))

    [hold] = project.holds()
    assert "names a type and not an id" in project.ask("holds", hold["id"])["note"]
    project.configure({"split_by": {"field": "kind"}})
    assert follow_advice(project, hold)["landed"] == 500
    assert counts(project) == {"s": (0, 0), "s__a": (500, 0)}


def test_the_hold_for_a_second_type_advises_the_split_which_can_be_turned_on_then(project, versions):
    created, shipped = versions
    project.configure({"consumers": {"finance": {}}})
    project.feed(created(id=1, amount=5), shipped(id=1, carrier="post"))

    [hold] = project.holds()
    assert "Its record is `shop.Shipped`, not `shop.Created`" in hold["summary"]
    assert "`split_by: record`" in project.ask("holds", hold["id"])["note"]
    project.configure({"consumers": {"finance": {}}, "split_by": "record"})
    assert "Earlier rows stay in landing.s" in project.ask("apply")[0]["summary"]
    assert follow_advice(project, hold)["landed"] == 1
    project.feed(created(id=2, amount=6))

    assert project.holds() == []
    assert project.ask("rebuild", "s", "--afresh")["landed"] == 1
    assert [project.column("_offset", each) for each in ("s", "s__shipped", "s__created")] == [[0], [1], [2]]


def test_a_file_is_split_once(project):
    project.configure({"split_by": {"field": "kind"}})
    lines = [{"kind": "a", "n": 1}, {"kind": "b"}, {"kind": "a", "n": "\ud800"}, {}]
    file = project.write("events.jsonl", "\n".join(map(json.dumps, lines)))

    assert project.ask("ingest", "s", file, status=1) == {
        "landed": 3,
        "dead_lettered": 1,
        "skipped": 0,
        "holds": [1],
    }
    assert project.ask("ingest", "s", file)["skipped"] == 4
    assert [(each["file"], each["line"]) for each in project.ask("holds", 1)["samples"]] == [
        ("events.jsonl", 3)
    ]
    assert "Ingest into s" in project.cli("ingest", "s__a", file).err


@pytest.mark.parametrize(
    ("streams", "error"),
    [
        ({"s": {"types": {"A": {}}}}, "streams.s.types: it needs `split_by`"),
        ({"s": {"split_by": {}}}, "either `field` or `header`"),
        ({"s": {"split_by": {"field": "legs[].kind"}}}, "more than one value"),
        ({"s": {"split_by": "record", "on_hold": "pause"}}, "streams.s.on_hold:"),
        ({"s": {"split_by": "record", "types": {"A": {}, "a": {}}}}, "the same type as `A`"),
        (
            {"s": {"split_by": "record", "types": {"A": {"topic": "t"}}}},
            "streams.s.types.A.topic: all types share it",
        ),
        ({"s": {"split_by": "record", "types": {"A": {"polcy": "x"}}}}, "Did you mean `policy`?"),
        (
            {"s": {"split_by": "record", "types": {"A": {"policy": "x"}}}},
            "streams.s.types.A.policy: no policy",
        ),
        ({"s": {"split_by": "record", "types": {"A": {"table": "s"}}}}, "stream `s` already has `s`"),
        ({"s": {"split_by": "record"}, "s__a": {}}, "streams.s__a: its name or its table could be"),
    ],
)
def test_a_split_that_cannot_work_is_refused(project, streams, error):
    assert error in project.configure(streams=streams).cli("status").err

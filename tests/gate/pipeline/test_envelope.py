"""`envelope: debezium`: the row is what the gate judges and lands."""

import json
from datetime import date
from decimal import Decimal

import pytest

from tests.support.debezium import (
    BYTES,
    DATE,
    INT,
    LONG,
    TEXT,
    Source,
    Topic,
    avro_schema,
    current,
    land,
    money,
    struct,
)
from tests.support.project import decimal, field, optional, record

ENVELOPE = {"envelope": "debezium"}
TYPED = ["connect", "avro", "json_schema"]


def event(lsn, op="c", connector="postgresql", **after):
    return {"op": op, "source": {"connector": connector, "lsn": lsn}, "after": after}


def feed(project, *events):
    project.feed(*events, key=[json.dumps({"id": (each.get("after") or {}).get("id")}) for each in events])


@pytest.mark.parametrize("converter", [*TYPED, "plain"])
def test_a_row_lands_under_its_own_names_and_a_delete_has_only_its_key(project, converter):
    contract = (
        "{schema_id: c, version: v1, fields: {id: {type: integer}, name: {type: string, required: true}}}"
    )
    project.configure(
        ENVELOPE | ({"contract": project.write("c.yml", contract)} if converter == "plain" else {})
    )
    source = Source({"id": INT, "name": TEXT})
    source.insert(id=1, name="Ada")
    source.delete(1)
    source.truncate()
    land(project, Topic(project, converter, partitions=1).send(source.events))
    rows = project.query("SELECT id, name, _op, _source ->> 'lsn' AS lsn FROM landing.s ORDER BY _offset")
    assert [tuple(each.values()) for each in rows] == [
        (1, "Ada", "c", "1008"),
        (1, None, "d", "1016"),
        (None, None, None, None),
        (None, None, "t", "1024"),
    ]
    assert project.holds() == []


@pytest.mark.parametrize("converter", ["connect", "avro"])
def test_a_source_column_is_one_change_whichever_partition_comes_first(project, converter):
    project.configure(ENVELOPE)
    source = Source({"id": INT, "name": TEXT, "visits": INT})
    source.insert(id=1, name="Ada")
    source.columns["email"] = TEXT
    source.insert(id=2, name="Bo", email="bo@example.com")
    source.columns["visits"] = LONG
    source.insert(id=3, name="Cy", visits=2**40)
    source.columns = {"id": INT, "full_name": TEXT, "visits": LONG, "email": TEXT}
    source.insert(id=4, full_name="Di")
    sent = Topic(project, converter, partitions=1).send(source.events)
    one, two, three, four = (each._replace(partition=each.offset, offset=0) for each in sent)
    land(project, [four, three, one], [two])

    [hold] = project.holds()
    assert [(each["path"], each["kind"]) for each in hold["changes"]] == [
        ("full_name", "added_field"),
        ("name", "removed_optional"),
    ]
    assert "the current table may have an older row" in hold["summary"]
    assert "the current table may have an older row" in project.cli("status").out
    project.ask("approve", hold["id"], "--rename", "name=full_name", "--reason", "renamed")
    assert current(project, "name") == [{"name": each} for each in ("Ada", "Bo", "Cy", "Di")]
    assert project.ask("status")[0]["note"] is None


@pytest.mark.parametrize("converter", TYPED)
def test_units_come_from_the_contract_and_views_read_the_current_table(project, converter):
    contract = record(id="int", balance=optional(decimal(12, 2), unit="USD"))
    consumers = {"finance": {"policy": "landing"}}
    project.configure(ENVELOPE | {"contract": project.write("c.avsc", contract), "consumers": consumers})
    source = Source({"id": INT, "balance": money()})
    source.insert(id=1, balance=Decimal("19.99"))
    source.update(1, balance=Decimal("25.50"))
    land(project, Topic(project, converter).send(source.events))
    assert project.query("SELECT * FROM published.finance__s") == [{"id": 1, "balance": Decimal("25.50")}]
    comments = project.query(
        "SELECT comment FROM duckdb_columns() WHERE column_name = 'balance' AND comment NOTNULL"
    )
    assert comments == [{"comment": '{"unit": "USD"}'}] * 2


def test_a_contract_may_be_the_whole_envelope_and_gives_plain_json_its_types(project):
    row = struct({"id": INT, "born": DATE, "photo": BYTES, "balance": money()}, ["id"]) | {"optional": True}
    envelope = avro_schema(struct({"after": row, "source": struct({"lsn": LONG}), "op": TEXT}))
    project.configure(ENVELOPE | {"contract": project.write("c.avsc", envelope)})
    feed(project, event(1, id=1, born=-1, photo="AP8Q", balance="19.99"))
    assert current(project) == [
        {"id": 1, "born": date(1969, 12, 31), "photo": b"\0\xff\x10", "balance": Decimal("19.99")}
    ]


@pytest.mark.parametrize("text", ["B88=", "Awzc", "1234"])
def test_a_base64_decimal_with_no_schema_is_held_with_the_setting_that_fixes_it(project, text):
    contract = record(id="int", balance=field(decimal(12, 2)))
    project.configure(ENVELOPE | {"contract": project.write("c.avsc", contract)})
    feed(project, event(1, id=1, balance=text), event(2, id=2, balance="12.34"))
    [hold] = project.holds()
    assert (hold["records"], "decimal.handling.mode=string" in hold["summary"]) == (1, True)
    project.ask("approve", hold["id"], "--as-text", "balance", "--reason", "keep the rest")
    assert current(project, "id, balance, balance__text") == [
        {"id": 1, "balance": None, "balance__text": text},
        {"id": 2, "balance": Decimal("12.34"), "balance__text": None},
    ]


def test_plain_json_with_no_contract_is_warned_of_and_a_decimal_that_has_its_scale_is_read(project):
    project.configure(ENVELOPE)
    feed(project, event(1, id=1, ratio={"scale": 1, "value": "Dw=="}))
    assert current(project) == [{"id": 1, "ratio": "1.5"}]
    assert "decimals may be in base64" in project.events()[0]["summary"]


NOTICES = [
    ({"ts_ms": LONG}, {"ts_ms": 5}),
    ({"status": TEXT, "id": TEXT, "event_count": LONG}, {"status": "END", "id": "7:9", "event_count": 2}),
]


@pytest.mark.parametrize(("fields", "payload"), NOTICES)
@pytest.mark.parametrize("converter", ["connect", "avro", "plain"])
def test_heartbeats_and_transaction_markers_are_kept_and_change_nothing(project, converter, fields, payload):
    project.configure(ENVELOPE | {"limits": {"new_columns_per_batch": 1}})
    schema = struct(fields, fields)
    written = {"plain": payload, "connect": {"schema": schema, "payload": payload}}
    notice = written.get(converter) or project.register(avro_schema(schema), "beats-value")(payload)
    project.feed(notice, key=[b'{"serverName":"shop"}'])
    feed(project, event(1, id=1, name="Ada"))
    project.feed(notice)
    assert (current(project), project.holds()) == ([{"id": 1, "name": "Ada"}], [])
    assert json.loads(project.column("_source")[0]) == payload


@pytest.mark.parametrize(
    ("value", "key", "reason"),
    [
        ({"id": 2}, b'{"id":2}', "it is not a Debezium change event"),
        (
            {"schema": struct({"id": INT}), "payload": {"id": 2}},
            b'{"id":2}',
            "it is not a Debezium change event",
        ),
        (event(2, "x", id=2), b'{"id":2}', "its `op` is none of r, c, u, d, t"),
        (event(2, id=2), None, "it has no key"),
        (event(2, id=2), b"\0\0\0\0\x09\xff", "its key does not decode"),
        (event(None, id=2), b'{"id":2}', "has no position"),
        (event(-1, id=2), b'{"id":2}', "has no position"),
        (event(2, connector="db2", id=2), b'{"id":2}', "order_by"),
    ],
)
def test_a_message_that_cannot_be_placed_is_a_dead_letter_alone(project, value, key, reason):
    project.configure(ENVELOPE)
    project.feed(value, event(1, id=1), event(3, id=3), key=[key, b'{"id":1}', b'{"id":3}'])
    assert current(project) == [{"id": 1}, {"id": 3}]
    [sample] = project.ask("holds", 1)["samples"]
    assert reason in sample["reason"]


def test_an_unknown_connectors_changes_replay_once_order_by_names_fields_of_their_source(project):
    project.configure(ENVELOPE)
    feed(project, event(10, connector="db2", id=1, n="new"), event(9, connector="db2", id=1, n="old"))
    project.configure(ENVELOPE | {"current": {"order_by": ["source.lsn"]}})
    project.ask("replay", 1)
    assert current(project) == [{"id": 1, "n": "new"}]


@pytest.mark.parametrize("converter", ["connect", "avro", "plain"])
def test_a_change_of_the_keys_schema_is_held_until_it_is_approved(project, converter):
    project.configure(ENVELOPE)
    source, topic = Source({"id": INT, "region": TEXT}), Topic(project, converter)
    source.insert(id=1, region="eu")
    land(project, topic.send(source.events))
    source.key = ("id", "region")
    source.insert(id=2, region="us")
    land(project, topic.send(source.events[1:]))
    hold = project.ask("holds", 1)
    assert "The key is held: it changes from {id: " in hold["summary"]
    assert hold["next"] == 'driftgate approve 1 --accept-breaking --reason "..."'
    assert len(current(project)) == 1
    project.ask("approve", 1, "--accept-breaking", "--reason", "a wider key")
    assert current(project) == [{"id": 1, "region": "eu"}, {"id": 2, "region": "us"}]


def test_without_the_setting_there_is_a_hint(project):
    feed(project, event(1, id=1))
    assert "set `envelope: debezium`" in project.events()[0]["summary"]

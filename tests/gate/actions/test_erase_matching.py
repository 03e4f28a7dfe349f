"""Which records an erasure takes, in each format and by each route."""

import json
import unicodedata
from decimal import Decimal

import pytest

from tests.support.debezium import INT, TEXT, Source, Topic, current, land
from tests.support.erasures import BOB, counts, erase, traces
from tests.support.markers import MARKER
from tests.support.project import decimal, field, optional, record
from tests.support.protobuf import Registered, proto3

CONTACT = record("Contact", email="string")


def test_a_value_is_found_by_every_route(project):
    settings = {
        "json_columns": ["extra"],
        "as_text": ["born"],
        "key_columns": True,
        "header_columns": ["who"],
    }
    project.configure(settings)
    kept = [{"ship": {"email": BOB}, "tags": [BOB], "cc": [{"email": BOB}], "extra": {"a": 1}, "born": 1990}]
    kept.append({"ship": {"email": f"not {MARKER}"}})
    gone = [
        {"ship": {"email": MARKER}},
        {"Ship": {"EMAIL": MARKER}},
        {"tags": [BOB, MARKER]},
        {"born": [MARKER]},
    ]
    gone += [{"cc": [{"email": BOB}, {"email": MARKER}]}, {"extra": {"b": [{"email": MARKER}]}}]
    project.feed(*kept[:1])
    project.feed(*gone, *kept[1:])
    beside = {
        "key": [json.dumps({"email": MARKER}).encode(), None],
        "headers": [None, [("who", MARKER.encode())]],
    }
    project.feed({"born": 1}, {"born": 2}, **beside)
    where = [f"{path}={MARKER}" for path in ("ship.email", "tags", "born", "cc[].email", "extra{}.email")]
    where += [f"_key.email={MARKER}", f"_header__who={MARKER}"]

    assert erase(project, *where) == (8, 0, 8)
    project.feed(*gone)
    project.feed({"born": 1}, {"born": 2}, **beside)

    assert counts(project) == (2, 0, 16)
    assert project.column("ship__email") == [BOB, f"not {MARKER}"]


def test_avro_is_searched_through_aliases_unions_and_held_schemas(project):
    first = project.register(record(id="long", email="string", pay=optional(CONTACT)))
    either = field(["long", record("Other", email="string")])
    second = project.register(record(id="long", mail=field("string", aliases=["email"]), pay=either))
    project.feed(first(id=1, email=MARKER, pay=None), first(id=2, email=BOB, pay=None))
    project.feed(
        second(id=3, mail=MARKER, pay=1),
        second(id=4, mail=BOB, pay={"email": MARKER}),
        second(id=5, mail=BOB, pay=1),
    )

    assert erase(project, f"email={MARKER}", f"pay.email={MARKER}") == (1, 2, 3)
    project.feed(second(id=6, mail=MARKER, pay=1), first(id=7, email=MARKER, pay=None))

    assert counts(project) == (1, 1, 5)
    assert traces(project, "landing.s") == set()


@pytest.mark.parametrize(
    ("converter", "settings"), [("avro", {}), ("connect", {"current": {"key": ["id"]}}), ("plain", {})]
)
def test_every_change_of_the_persons_key_goes(project, converter, settings):
    project.configure({"envelope": "debezium"} | settings)
    source, topic = Source({"id": INT, "email": TEXT}), Topic(project, converter)
    source.insert(id=1, email="first@example.com")
    source.insert(id=2, email=BOB)
    source.update(1, id=5)
    source.update(5, email="second@example.com")
    # The marker is only in a `before` image.
    source.events[-1] = source.events[-1]._replace(before={"id": 5, "email": MARKER})
    source.insert(id=3, email="gone@example.com")
    source.delete(3)
    land(project, topic.send(source.events))

    assert erase(project, f"email={MARKER}") == (5, 0, 5)
    sent = len(source.events)
    source.update(5, email="third@example.com")
    source.delete(5)
    land(project, topic.send(source.events[sent:]))

    assert current(project) == [{"id": 2, "email": BOB}]
    assert counts(project) == (4, 0, 8)
    assert [each["_key"] for each in project.query('SELECT _key FROM "current"._deletes_s')] == ['{"id":3}']
    assert traces(project) == set()


def test_a_value_is_found_however_it_is_typed_or_was_sent(project):
    version = project.register(record(id="long", sum=decimal(9, 2), km="float", tag="bytes", name="string"))
    other = {"id": 0, "sum": Decimal(0), "km": 0.0, "tag": b"", "name": "JOSÉ A/B"}
    own = [{"id": 7}, {"sum": Decimal("12.50")}, {"km": 1.1}, {"tag": b"\xff\x01"}, {"name": " ann "}]
    own += [{"name": unicodedata.normalize(form, "José a/b")} for form in ("NFC", "NFD")]
    corrupt = [b'{"name": "Jos\xe9 a/b"}', rb'{"name": "Jos\u00E9 a/b', rb'{"name": "Jos\u00e9 a\/b']
    project.feed(version(other), *(version(other | each) for each in own), *corrupt)
    assert (
        "No stored record matches" in project.cli("erase", "s", "--where", "name=josé a/b", "--dry-run").out
    )

    where = "id=007", "sum=12.50", "km=1.1", "tag=/wE=", 'name=" ann "', "name=José a/b"
    assert erase(project, *where) == (7, 3, 10)
    assert project.column("name") == ["JOSÉ A/B"]


def test_protobuf_is_searched_in_every_kind_of_field_and_under_a_new_name(project):
    fields = "string email = 1; oneof pay { C card = 2; } map<string, C> named = 3; repeated C cc = 4;"
    text = proto3(f"message Order {{ {fields} }} message C {{ string to = 1; }}")
    first, renamed = (Registered(project, text.replace("email", name)) for name in ("email", "mail"))
    inner = {"to": MARKER}
    gone = [first(email=MARKER), first(card=inner), first(named={"a": inner}), first(cc=[inner])]
    project.feed(first(email=BOB), *gone, renamed(mail=MARKER), first(email=MARKER) + b"\xff")

    where = (f"{path}={MARKER}" for path in ("email", "card.to", "named{}.to", "cc[].to"))
    assert erase(project, *where) == (4, 2, 6)
    project.feed(*gone, renamed(mail=MARKER))

    assert (counts(project), traces(project, "landing.s")) == ((1, 0, 11), set())


def test_a_record_that_a_later_rename_shows_to_be_erased_leaves_the_archive_too(project):
    first, renamed = (project.register(record(**{name: "string"})) for name in ("email", "mail"))
    project.feed(first(email=MARKER), first(email=BOB))
    erase(project, f"email={MARKER}")
    project.feed(renamed(mail=MARKER), renamed(mail=BOB))

    project.ask("approve", 1, "--rename", "email=mail", "--reason", "Renamed")

    assert counts(project) == (2, 0, 2)
    assert traces(project, "landing.s") <= {"ledger.db", "ledger.db-wal"}  # Free pages wait for an erasure.
    assert project.ask("rebuild", "s")["landed"] == 2


def test_a_short_value_takes_only_the_corrupt_records_that_have_it_as_a_word(project):
    values = {"id": 7}, {"id": 17}, b'{"id": 17, "n": 7,', b'{"id": 17,', b'{"id": 70'
    project.configure({"current": True}).feed(*values, key=[b"a", b"b", b"b", b"b", b"c"])
    assert erase(project, "id=7") == (1, 1, 2)
    assert current(project) == [{"id": 17}]

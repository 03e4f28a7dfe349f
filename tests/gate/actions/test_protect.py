"""With `protect`, a marker is only ever in the raw archive and the dead letters."""

import hmac
import json
import logging
from datetime import date

import pytest

from gate.commit.committer import Stopped
from gate.pipeline import chunks
from tests.support.debezium import INT, TEXT, Source, Topic, current, land
from tests.support.markers import MARKER, files_with
from tests.support.project import field, logical, optional, record
from tests.support.protobuf import Registered, order
from tests.support.statuses import status_of

KEY = "a key for tests"
ORIGINALS = {"raw.parquet", "ledger.gate_letters", "ledger.db", "ledger.db-wal"}


def hashed(value, key=KEY):
    return hmac.new(key.encode(), str(value).encode(), "sha256").hexdigest()


def leaks(project, *commands):
    """The files other than the archive and the dead letters, and the commands, that show the marker."""
    holds = [str(each["id"]) for each in project.ask("holds", "--all")]
    commands += (
        ("log",),
        *(("holds", each, *more) for each in holds for more in ((), ("--records",))),
    )
    results = {command: project.cli(*command, "--format", "json") for command in commands}
    assert all(each.status < 2 for each in results.values()), results
    shown = {" ".join(command) for command, each in results.items() if MARKER in each.out + each.err}
    return shown | files_with(MARKER, project.folder) - ORIGINALS


def test_json_is_protected_by_every_route(project_on, caplog):
    caplog.set_level(logging.DEBUG, "driftgate")
    protect = dict.fromkeys(
        ("email", "id", "ship.to", "cc[].email", "tags", "extra.email", "_header__who"), "hash"
    )
    protect |= {"phone": "drop", "extra.phone": "drop", "_key.user": "hash", "home": "hash", "born": "hash"}
    settings = {
        "json_columns": ["extra"],
        "as_text": ["born"],
        "key_columns": True,
        "header_columns": ["who", "phone"],
    }
    settings |= {"protect": protect, "checks": {"learn_records": 2, "window_records": 1}}
    project = project_on.configure(settings, protect_key=KEY)
    person = {
        "id": 7,
        "email": MARKER,
        "phone": MARKER,
        "ship": {"to": MARKER, "km": 1},
        "tags": [MARKER, None],
    }
    person |= {"cc": [{"email": MARKER, "n": 1}], "extra": {"email": MARKER, "phone": MARKER, "n": 2}}
    person |= {"home": {"street": MARKER}, "born": MARKER}
    key, headers = (
        json.dumps({"user": MARKER, "n": 1}).encode(),
        [(name, MARKER.encode()) for name in ("who", "phone")],
    )

    project.feed(person, key=[key], headers=[headers])
    project.feed({"EMAIL": MARKER}, {"born": [MARKER]}, {"cc": {"email": MARKER}}, {"email": {"a": MARKER}})
    project.feed(b'{"email": "%b' % MARKER.encode(), json.dumps([MARKER]).encode())
    project.ask("rebuild", "s")

    first, mark = project.query("SELECT * FROM landing.s WHERE _offset = 0")[0], hashed(MARKER)
    assert json.loads(first.pop("extra")) == {"email": mark, "n": 2}
    assert json.loads(first.pop("cc")) == [{"email": mark, "n": 1}]
    assert json.loads(first.pop("_key")) == {"user": mark, "n": 1}
    expected = dict.fromkeys(
        ("email", "ship__to", "home__street", "born", "_key__user", "_header__who"), mark
    )
    assert (
        first.items()
        >= (expected | {"id": hashed(7), "ship__km": 1, "tags": [mark, None], "_key__n": 1}).items()
    )
    assert not {"phone", "_header__phone"} & first.keys()
    assert leaks(project, ("query", "SELECT * FROM landing.s")) == set()
    assert MARKER not in caplog.text
    samples = [
        each["value"] for hold in project.holds() for each in project.ask("holds", hold["id"])["samples"]
    ]
    assert sorted(samples, key=str) == ["(not shown, since it may have a protected value)"] * 2 + [
        '{"email":"(protected)"}'
    ]


def test_avro_is_protected_through_unions_aliases_and_renames(project):
    protect = {
        "email": "hash",
        "id": "hash",
        "born": "hash",
        "phone": "drop",
        "pay.card": "hash",
        "notes{}": "hash",
    }
    project.configure({"protect": protect, "consumers": {"crm": {}}}, protect_key=KEY)
    fields = {"id": "long", "born": logical("date", "int"), "notes": {"type": "map", "values": "string"}}
    fields["pay"] = field(["long", record("Card", card="string")])
    first = project.register(record(email="string", phone="string", **fields))
    aliased = project.register(
        record(mail=field("string", aliases=["email"]), tel=field("string", aliases=["phone"]), **fields)
    )
    renamed = project.register(record(e_mail="string", **fields))
    values = {"id": 7, "born": date(1990, 1, 2), "notes": {"a": MARKER}, "pay": {"card": MARKER}}

    project.feed(first(email=MARKER, phone=MARKER, **values), aliased(mail=MARKER, tel=MARKER, **values))
    assert leaks(project, ("approve", "1", "--rename", "email=mail", "--dry-run")) == set()
    project.ask("approve", 1, "--rename", "email=mail", "--reason", "Renamed")
    project.feed(renamed(e_mail=MARKER, **values))
    assert leaks(project, ("approve", "2", "--rename", "email=e_mail", "--dry-run")) == set()
    project.ask("approve", 2, "--rename", "email=e_mail", "--reason", "Renamed")
    project.ask("rebuild", "s")

    mark = hashed(MARKER)
    row = {"email": mark, "id": hashed(7), "born": hashed("1990-01-02"), "notes": f'{{"a":"{mark}"}}'}
    assert (
        project.query("SELECT * FROM published.crm__s")
        == [row | {"pay": f'{{"Card":{{"card":"{mark}"}}}}'}] * 3
    )
    assert leaks(project, ("query", "SELECT * FROM landing.s")) == set()


def test_a_protobuf_field_stays_protected_under_a_new_name(project):
    project.configure({"protect": {"email": "hash", "home.phone": "drop"}}, protect_key=KEY)
    text = order("string email = 1; Home home = 2;", "message Home { string phone = 1; string city = 2; }")
    first = Registered(project, text)
    renamed = Registered(project, text.replace("email", "mail").replace("phone", "tel"))
    project.feed(first(email=MARKER, home={"phone": MARKER, "city": "Oslo"}))
    project.feed(renamed(mail=MARKER, home={"tel": MARKER, "city": "Rome"}))
    assert leaks(project) == set()

    project.ask("approve", 1, "--reason", "As a new column")

    assert project.rows() == [
        {"email": hashed(MARKER), "home__city": "Oslo", "mail": None},
        {"email": None, "home__city": "Rome", "mail": hashed(MARKER)},
    ]


def test_a_split_stream_shows_nothing_that_one_of_its_types_protects(project):
    project.configure({"split_by": {"field": "kind"}, "types": {"a": {"protect": {"email": "drop"}}}})
    project.feed({"kind": "a", "email": MARKER}, b'{"kind": "a", "email": "%b' % MARKER.encode())
    assert (project.held(), leaks(project)) == ([("record", 1)], set())


def test_a_kept_field_lands_and_is_never_quoted(project):
    schema = {"type": "object", "properties": {"name": {"type": "string", "maxLength": 20}}}
    contract = {"type": "object", "properties": {"name": {"enum": ["ann"]}}}
    checks = {"learn_records": 20, "window_records": 10}
    project.configure(
        {"protect": {"name": "keep"}, "contract": project.write("c.json", contract), "checks": checks}
    )
    framed = project.register(schema, kind="JSON")
    project.feed(*[{"name": "ann"}] * 40)
    project.feed(*[{"name": MARKER}] * 20, framed(name=MARKER * 2))
    project.feed({"name": MARKER, "seen": {f"tenant_{each}": each for each in range(30)}})

    assert project.column("name").count(MARKER) == 20
    assert leaks(project, ("approve", "2", "--as-json", "seen", "--dry-run")) <= {"warehouse.duckdb.duckdb"}
    assert project.ask("holds", 1)["samples"][0]["reason"].startswith("at /name: its reason is not shown")


@pytest.mark.parametrize("converter", ["avro", "connect"])
def test_a_hashed_key_and_a_hashed_large_value_keep_the_current_table_right(project, converter):
    project.configure({"envelope": "debezium", "protect": {"email": "hash", "bio": "hash"}}, protect_key=KEY)
    source = Source({"email": TEXT, "bio": TEXT, "n": INT}, key=("email",), toasted=("bio",))
    for email in (MARKER, "bob", "cy"):
        source.insert(email=email, bio=f"{email} {MARKER}", n=0)
    source.update(MARKER, email="ann")
    source.update("bob", n=1)
    source.delete("cy")
    land(project, Topic(project, converter).send(source.events))

    expected = [row | {name: hashed(row[name]) for name in ("email", "bio")} for row in source.table()]
    assert current(project, order="n") == expected
    assert leaks(project, ("query", "SELECT * FROM landing.s")) == set()


def test_protecting_fields_that_have_landed_says_what_a_rebuild_mends(project_on):
    project = project_on.configure({"raw": False, "json_columns": ["extra"]}, protect_key=KEY)
    person = {"id": 7, "email": MARKER, "phone": MARKER, "extra": {"email": MARKER}}
    project.feed(person, key=[MARKER.encode()])
    project.configure({"json_columns": ["extra"]}).feed(person, key=[MARKER.encode()])
    protect = {"id": "hash", "email": "hash", "phone": "drop", "extra.email": "drop", "_key": "hash"}
    settings = {"json_columns": ["extra"], "protect": protect}

    [applied] = project.configure(settings | {"raw": False}).ask("apply")
    note = "in `_key`, `email`, `extra`, `id`, `phone`. `driftgate rebuild s` hashes or drops them."
    assert applied["summary"].endswith(note)
    assert status_of(project)["note"].endswith(note)
    project.feed(person, key=[MARKER.encode()])
    assert project.ask("rebuild", "s")["summary"].endswith("carried over from the old table: 2 rows.")

    assert project.rows() == [{"id": hashed(7), "email": hashed(MARKER), "extra": "{}"}] * 3
    assert project.column("_key") == [hashed(MARKER)] * 3
    assert status_of(project)["note"] is None
    assert not {"warehouse.parquet", "warehouse.avro"} & files_with(MARKER, project.folder)
    assert project.ask("erase", "s", "--where", f"email={MARKER}", "--reason", "Asked")["rows"] == 3


def test_an_edit_that_cannot_begin_with_the_next_row_takes_a_rebuild(project):
    version = project.register(record(id="long", born=optional(logical("date", "int"))))
    project.configure({"current": {"key": ["id"]}}, protect_key=KEY).feed(
        version(id=7, born=date(1990, 1, 2))
    )
    for protect, cause in (({"born": "hash"}, "cannot become text"), ({"id": "hash"}, "keys of `current`")):
        assert cause in project.configure({"current": {"key": ["id"]}, "protect": protect}).cli("apply").err

    project.configure({"current": {"key": ["id"]}, "protect": {"id": "hash", "born": "hash"}}).ask(
        "rebuild", "s"
    )
    project.feed(version(id=8, born=None), None, key=[b"8", b"8"])
    assert current(project) == [{"id": hashed(7), "born": hashed("1990-01-02")}]

    assert "--afresh" in project.configure({"current": {"key": ["id"]}}).cli("apply").err
    assert "--afresh" in project.cli("rebuild", "s").err


def test_a_missing_or_changed_key_stops_the_stream(project):
    with pytest.raises(Stopped, match="the config has no `protect_key`"):
        project.configure({"protect": {"email": "hash"}}).feed({"email": MARKER})
    project.configure(protect_key=KEY).feed({"email": MARKER})
    with pytest.raises(Stopped, match="not the key that its hashes were made with"):
        project.configure(protect_key="another").feed({"email": MARKER})
    assert "Restore that key" in project.cli("rebuild", "s").err

    project.ask("rebuild", "s", "--afresh")
    project.feed({"email": MARKER})

    assert project.column("email") == [hashed(MARKER, "another")] * 2
    assert files_with("another", project.folder) == {"driftgate.yml.yml"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protect": {"id": "drop"}, "current": {"key": ["id"]}}, "tells rows apart by `id`"),
        ({"protect": {"at": "hash"}, "current": {"order_by": ["at"]}}, "needs the values of `at`"),
        ({"protect": {"_key": "hash"}, "current": {"key": ["id"]}}, "Hash `id` too"),
        ({"protect": {"a": "hash", "a.b": "keep"}}, "`a.b` cannot be kept"),
        ({"protect": {"kind": "keep"}, "split_by": {"field": "kind"}}, "cannot be protected"),
        ({"protect": {"a": "drop"}, "managed": False}, "a loader writes the table"),
    ],
)
def test_settings_that_contradict_protect_are_refused(project, settings, message):
    assert message in project.configure(settings).cli("apply").err


def test_lint_warns_of_a_personal_field_that_is_not_protected(project):
    personal = field("string", **{"confluent:tags": ["PII"]})
    project.write("c.avsc", record(email=personal, phone=personal, address="string"))
    project.configure({"contract": "c.avsc", "protect": {"phone": "drop", "adress": "hash"}})
    result = project.cli("lint")
    assert "`email` is tagged as personal" in result.out
    assert "did you mean `address`" in result.out
    assert "`phone` is tagged" not in result.out


def test_a_columns_name_protects_its_field_and_a_misspelt_path_is_noticed(project):
    protect = dict.fromkeys(("ship__to", "emial", "card", "later"), "hash") | {"phone": "drop"}
    project.configure({"protect": protect}, protect_key=KEY)
    project.feed({"ship": {"to": MARKER}, "email": "a", "pay": {"card": "b"}, "phone": "c", "phones": 1})
    project.feed({"ship": json.dumps({"to": MARKER})})

    assert project.column("ship__to") == [hashed(MARKER)]
    assert (project.held(), leaks(project)) == ([("schema", 1)], set())
    assert status_of(project)["note"] == (
        "`protect` has `card`, which no column has. If you meant `pay.card`, that is not protected. "
        "`protect` has `emial`, which no column has. If you meant `email`, that is not protected."
    )


@pytest.mark.parametrize(
    ("protect", "options"), [({"email": "hash"}, ()), ({"email": "drop"}, ()), ({}, ("--without", "email"))]
)
def test_the_value_watch_forgets_what_a_rebuild_hides(project, protect, options):
    checks = {"checks": {"learn_records": 20, "window_records": 10}}
    project.configure(checks, protect_key=KEY).feed(*[{"email": MARKER, "n": 1}] * 65)
    assert "ledger.gate_memory" in files_with(MARKER, project.folder)

    project.configure(checks | {"protect": protect}).ask("rebuild", "s", *options)

    assert "ledger.gate_memory" not in files_with(MARKER, project.folder)


def test_json_that_is_read_natively_is_protected_and_erased_alike(project, monkeypatch):
    def person(number, **more):
        return {"id": number, "Email": f"p{number}", "ship": {"to": "é"}, "legs": [{"n": number}]} | more

    def row(number, **more):
        hashes = {"email": hashed(f"p{number}"), "ship__to": hashed("é"), "tags": None}
        return {"id": number, "legs": f'[{{"n":{number}}}]'} | hashes | more

    protect = {"email": "hash", "ship": "hash", "tags": "hash", "phone": "drop"}
    project.configure({"protect": protect}, protect_key=KEY).feed(person(0))
    project.ask("erase", "s", "--where", "email=gone", "--where", "id=-1", "--reason", "Asked")
    results, real = [], chunks.flatten_natively
    monkeypatch.setattr(chunks, "flatten_natively", lambda *all_: results.append(real(*all_)) or results[-1])
    usual, rows = [person(each) for each in range(60)], [row(each) for each in range(60)]
    gone = person(-1), person(62, Email="gone"), person(63, Email="gone", phone="1")

    project.feed(*gone, *usual, person(60, Email=7), person(61, phone=MARKER))
    project.feed(person(64, tags=["a"]))
    project.feed(*usual, person(64, tags=["a"]))  # A hashed list needs the parser.

    tagged = row(64, tags=[hashed("a")])
    assert project.rows() == [row(0), *rows, row(60, email=hashed(7)), row(61), tagged, *rows, tagged]
    assert (results[0] is not None, results[-1], status_of(project)["erased"]) == (True, None, 3)

"""Tables that people have touched, and ledgers and warehouses that have been lost or restored."""

import shutil

import pytest

from gate.commit.committer import Stopped
from tests.support.project import field, optional, record

on_sql = pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)


@on_sql
def test_a_blocked_widening_is_held_until_the_blocker_is_gone(project_on, landing):
    p = project_on
    v1, v2 = p.register(record(n="int")), p.register(record(n="long"))
    p.feed(v1(n=1))
    kind = "INDEX" if landing.kind == "duckdb" else "VIEW"
    landing.execute(
        "CREATE INDEX mine ON landing.s (n)"
        if kind == "INDEX"
        else "CREATE VIEW landing.mine AS SELECT n FROM landing.s"
    )
    p.feed(v2(n=2**40), v1(n=2))
    (hold,) = p.holds()
    assert (hold["cause"], hold["records"], p.column("n")) == ("table", 1, [1, 2])
    assert "mine" in hold["summary"]
    assert p.ask("replay", hold["id"], status=1)["holds"] == [hold["id"]]

    landing.execute(f"DROP {kind} landing.mine")
    assert p.ask("replay", hold["id"])["landed"] == 1
    assert (p.column("n"), p.holds()) == ([1, 2**40, 2], [])


def add_column(landing, name, type_):
    if landing.kind != "iceberg":
        landing.execute(f"ALTER TABLE landing.s ADD COLUMN {name} {type_}")
        return
    from pyiceberg.types import BooleanType, LongType

    with landing.catalog.load_table("landing.s").update_schema() as update:
        update.add_column(name, {"bigint": LongType(), "boolean": BooleanType()}[type_])


def test_a_column_added_by_hand_is_adopted_if_it_fits(project_on, landing):
    p = project_on
    p.feed(p.register(record(a="int"))(a=1))
    add_column(landing, "fits", "bigint")
    add_column(landing, "misfit", "boolean")
    p.feed(p.register(record(a="int", fits="int"))(a=2, fits=3))
    p.feed(p.register(record(a="int", fits="int", misfit="string"))(a=3, fits=4, misfit="x"))
    assert p.column("fits") == [None, 3]
    assert p.held() == [("table", 1)]
    assert "`misfit`" in p.holds()[0]["summary"]


@on_sql
def test_an_existing_table_is_adopted_with_its_rows(project_on, landing):
    landing.execute(
        "CREATE SCHEMA raw; CREATE TABLE raw.old (id bigint, note text); INSERT INTO raw.old VALUES (1, 'x')"
    )
    p = project_on.configure({"table": "raw.old"})
    p.feed(p.register(record(id="int", extra=optional("int")))(id=2, extra=5))
    assert p.query("SELECT id, note, extra FROM raw.old ORDER BY id") == [
        {"id": 1, "note": "x", "extra": None},
        {"id": 2, "note": None, "extra": 5},
    ]
    refusal = p.cli("rebuild", "s")
    assert refusal.status == 2
    assert "would lose the column `note` and 1 row" in refusal.err


@on_sql
@pytest.mark.parametrize("columns", ["id boolean", "id bigint NOT NULL", "id bigint, other int NOT NULL"])
def test_an_existing_table_that_does_not_fit_is_left_alone(project_on, landing, columns):
    landing.execute(f"CREATE SCHEMA landing; CREATE TABLE landing.s ({columns})")
    project_on.feed({"id": 1}, {"id": 2})
    assert project_on.held() == [("table", 2)]
    assert landing.execute("SELECT count(*) FROM information_schema.columns WHERE table_name = 's'") == [
        (columns.count(",") + 1,)
    ]


@on_sql
def test_a_column_dropped_by_hand_is_put_back_and_reported(project_on, landing):
    project_on.feed({"a": 1, "b": 1})
    landing.execute("ALTER TABLE landing.s DROP COLUMN b")
    project_on.feed({"a": 2, "b": 2})
    assert project_on.column("b") == [None, 2]
    assert project_on.kinds() == ["created", "table_drift"]


def test_units_and_meanings_are_in_the_columns_comments(project):
    project.feed(project.register(record(a=field("int", unit="ms", meaning='It\'s "late"')))(a=1))
    assert project.query(
        "SELECT comment FROM duckdb_columns() WHERE table_name = 's' AND column_name = 'a'"
    ) == [{"comment": '{"unit": "ms", "meaning": "It\'s \\"late\\""}'}]


def remove(path):
    for each in path.parent.glob(f"{path.name}*"):
        shutil.rmtree(each) if each.is_dir() else each.unlink()


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize(
    ("what", "file"), [("ledger", ".driftgate/ledger.db"), ("warehouse", "warehouse.duckdb")]
)
def test_a_lost_or_restored_store_stops_the_stream(project, what, file, restored):
    path = project.folder / file
    project.feed({"n": 1})
    backup = path.read_bytes()
    project.feed({"n": 2})
    remove(path)
    if restored:
        path.write_bytes(backup)
    way_on = "--trust-ledger" if what == "warehouse" or restored else "rename it back"
    with pytest.raises(Stopped, match=f"the {what} was {'restored' if restored else 'deleted'}.*{way_on}"):
        project.feed({"n": 3}, start=2)

    if what == "warehouse" or restored:
        project.ask("rebuild", "s", "--trust-ledger")
        project.feed({"n": 2}, {"n": 3}, start=1)
        assert project.column("n") == [1, 2, 3]


def test_a_table_dropped_by_hand_stops_the_stream(project_on, landing):
    project_on.feed({"n": 1})
    landing.catalog.drop_table("landing.s") if landing.kind == "iceberg" else landing.execute(
        "DROP TABLE landing.s"
    )
    with pytest.raises(Stopped):
        project_on.feed({"n": 2})
    project_on.ask("rebuild", "s", "--trust-ledger")
    assert project_on.column("n") == [1]


def test_naming_another_table_stops_the_stream(project):
    project.feed({"n": 1})
    with pytest.raises(Stopped, match=r"in the table landing\.s, and the config in landing\.t"):
        project.configure({"table": "t"}).feed({"n": 2})

"""What is particular to PostgreSQL: users' objects, frozen writers and outages."""

import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal as D

import psycopg
import pytest

from gate.model.table import AddColumn, TableColumn, TableName, ViewColumn, WidenColumn
from gate.runtime.retry import retrying
from gate.sinks.base import AlterationRefused, RowsRefused
from gate.sinks.postgres.connections import Timeouts
from gate.sinks.postgres.sink import PostgresSink
from registry.errors import InputError, UnavailableError
from registry.model.types import INT32, INT64
from tests.support.commits import ASIDE, ORDERS, commit, create, only, published, select, stored, view

pytestmark = only("postgres")

TO_LONG = WidenColumn(TableColumn("n", INT64), INT32)
NARROW, WIDE = view(ViewColumn("n", INT64, INT32)), view(ViewColumn("n", INT64, INT64))

FREEZING_WRITER = """
import os, signal, sys, psycopg
from gate.sinks.postgres.connections import Timeouts
from gate.sinks.postgres.sink import PostgresSink
from registry.errors import UnavailableError
from tests.support.commits import commit

owner, method = getattr(psycopg, sys.argv[2]), sys.argv[3]
real = getattr(owner, method)

def frozen(*arguments):
    setattr(owner, method, real)
    os.kill(os.getpid(), signal.SIGSTOP)
    return real(*arguments)

setattr(owner, method, frozen)
try:
    commit(PostgresSink(sys.argv[1], Timeouts(idle_seconds=float(sys.argv[4]))), rows={"n": [666]})
except UnavailableError:
    sys.exit(3)
"""


@pytest.fixture
def analyst(landing):
    role = f"analyst_{uuid.uuid4().hex}"
    landing.execute(f"CREATE ROLE {role} LOGIN")
    return role


def may(landing, role, privilege, relation):
    return landing.execute(f"SELECT has_table_privilege('{role}', '{relation}', '{privilege}')") == [(True,)]


@pytest.mark.parametrize("after", [NARROW, WIDE], ids=["same type", "wider type"])
def test_a_view_over_a_widened_column_keeps_its_grants_and_options(landing, sink, analyst, after):
    create(sink, {"n": INT32}, rows={"n": [1]}, views=[NARROW])
    name = "published.finance__orders"
    landing.execute(
        f"GRANT SELECT ON {name} TO {analyst} WITH GRANT OPTION; GRANT SELECT (n) ON {name} TO PUBLIC;"
        f" ALTER VIEW {name} SET (security_barrier); COMMENT ON VIEW {name} IS 'theirs';"
        f" ALTER DEFAULT PRIVILEGES IN SCHEMA published GRANT DELETE ON TABLES TO {analyst}"
    )
    commit(sink, TO_LONG, views=[after])
    assert published(sink) == [{"n": 1}]
    assert may(landing, analyst, "SELECT WITH GRANT OPTION", name)
    assert not may(landing, analyst, "DELETE", name)
    assert landing.execute(
        "SELECT reloptions, obj_description(oid), has_column_privilege('public', oid, 'n', 'SELECT')"
        f" FROM pg_class WHERE oid = '{name}'::regclass"
    ) == [(["security_barrier=true"], "theirs", True)]


@pytest.mark.parametrize("source", ["landing.orders", "published.finance__orders"])
def test_a_users_view_that_blocks_a_widening_is_named_and_kept(landing, sink, source):
    before = create(sink, {"n": INT32}, rows={"n": [1]}, views=[NARROW])
    landing.execute(f"CREATE VIEW report AS SELECT n FROM {source}")
    with pytest.raises(AlterationRefused, match="view report") as refused:
        commit(sink, TO_LONG, views=[WIDE])
    assert (refused.value.column, refused.value.lossy) == ("n", False)
    assert (sink.read(ORDERS), landing.execute("SELECT n FROM report")) == (before, [(1,)])
    landing.execute("DROP VIEW report")
    assert commit(sink, TO_LONG, views=[WIDE]).columns[0].type == INT64


def test_a_users_view_on_a_published_one_that_keeps_its_type_blocks_nothing(landing, sink):
    create(sink, {"n": INT32}, rows={"n": [1]}, views=[NARROW])
    landing.execute("CREATE VIEW report AS SELECT n FROM published.finance__orders")
    commit(sink, TO_LONG, views=[NARROW])
    assert landing.execute("SELECT n FROM report") == [(1,)]


def test_a_replacement_keeps_grants_and_indexes_and_loses_nothing_else(landing, sink, analyst):
    create(sink, {"n": INT32})
    create(sink, {"n": INT32}, table=ASIDE, rows={"n": [2]})
    landing.execute(
        f"GRANT SELECT ON landing.orders TO {analyst}; CREATE INDEX by_n ON landing.orders (n);"
        " CREATE VIEW report AS TABLE landing.orders;"
        " ALTER TABLE landing.orders ADD CONSTRAINT sane CHECK (n > 0)"
    )
    for blocker, remedy in [
        ("constraint sane", "ALTER TABLE landing.orders DROP CONSTRAINT sane"),
        ("view report", "DROP VIEW report"),
    ]:
        with pytest.raises(AlterationRefused, match=blocker):
            commit(sink, replacement=ASIDE)
        landing.execute(remedy)
    commit(sink, replacement=ASIDE)
    assert may(landing, analyst, "SELECT", "landing.orders")
    assert landing.execute("SELECT indexname FROM pg_indexes WHERE tablename = 'orders'") == [("by_n",)]
    assert stored(sink, "n") == [2]


def test_a_row_that_is_too_big_for_a_users_table_is_refused_alone(landing, sink):
    names = [f"c{n}" for n in range(500)]
    landing.execute(f"CREATE SCHEMA landing; CREATE TABLE landing.orders ({' text, '.join(names)} text)")
    with pytest.raises(RowsRefused) as refused:
        commit(sink, rows={name: ["a", "twenty-two characters.", None] for name in names})
    assert list(refused.value.reasons) == [1]
    assert "too big" in refused.value.reasons[1]


def test_an_adopted_table_takes_values_in_its_own_types(landing, sink):
    landing.execute(
        "CREATE SCHEMA landing; CREATE TABLE landing.orders (id int NOT NULL DEFAULT 1, code varchar(3),"
        " codes varchar(3)[], doc json, small smallint[], twice int GENERATED ALWAYS AS (id * 2) STORED,"
        " key uuid, _offset bigint)"
    )
    assert [column.name for column in sink.read(ORDERS).columns if column.type is None] == ["twice", "key"]
    with pytest.raises(RowsRefused, match="1 rows"):  # PostgreSQL would drop the surplus spaces.
        commit(sink, rows={"code": ["abc", "ab    "]})
    row = {"code": "abc", "codes": ["a", None], "doc": '{"b": 1,  "a": 2}', "small": [1]}
    commit(sink, rows={name: [value] for name, value in row.items()})
    assert select(sink, "SELECT * FROM landing.orders").to_pylist() == [
        {**row, "id": 1, "twice": 2, "key": None, "_offset": None}
    ]


def test_names_that_would_be_cut_short_are_refused(sink):
    with pytest.raises(InputError, match="63 bytes"):
        sink.read(TableName("landing", "é" * 32))
    create(sink, {"n": INT32})
    with pytest.raises(AlterationRefused, match="63 bytes"):
        commit(sink, AddColumn(TableColumn("é" * 32, INT32)))


def test_results_of_types_that_the_gate_never_stores(sink):
    sql = (
        "SELECT 1.50 AS a, ARRAY[0.5] AS b, '1 day'::interval AS c, '[1]'::jsonb AS d, ARRAY['1'::jsonb] AS e"
    )
    assert select(sink, sql).to_pylist() == [
        {"a": D("1.50"), "b": [D("0.5")], "c": "1 day", "d": "[1]", "e": "{1}"}
    ]
    for unreadable in ("SELECT 'infinity'::date", "SELECT 'NaN'::numeric"):
        with pytest.raises(InputError, match="Cast it to text"):
            select(sink, unreadable)


@pytest.mark.parametrize(
    "step", [("Copy", "write", "600"), ("Connection", "commit", "2")], ids=["in COPY", "at COMMIT"]
)
def test_a_frozen_writer_is_fenced_and_does_not_block_the_others(landing, sink, step):
    create(sink, {"n": INT32})
    with closing(PostgresSink(landing.setting, Timeouts(lock_seconds=0.3, idle_seconds=0.5))) as other:
        with subprocess.Popen([sys.executable, "-c", FREEZING_WRITER, landing.setting, *step]) as writer:
            try:
                assert os.WIFSTOPPED(os.waitpid(writer.pid, os.WUNTRACED)[1])
                retrying(lambda: commit(other, rows={"n": [1]}), attempts=7)
            finally:
                writer.send_signal(signal.SIGCONT)
        assert (writer.returncode, stored(sink, "n")) == (3, [1])


def test_a_users_long_transaction_is_waited_for_briefly_and_never_ended(landing):
    with closing(PostgresSink(landing.setting, Timeouts(lock_seconds=0.1, idle_seconds=0))) as sink:
        create(sink, {"n": INT32})
        with psycopg.connect(landing.setting) as user:
            user.execute("SELECT * FROM landing.orders")
            with pytest.raises(UnavailableError, match="locked"):
                commit(sink, TO_LONG)
            assert user.execute("SELECT 1").fetchall() == [(1,)]
        assert commit(sink, TO_LONG).head.number == 2


def test_an_alter_behind_a_long_transaction_lets_other_readers_through(landing, sink):
    create(sink, {"n": INT32}, rows={"n": [1]}, views=[NARROW])
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock'"
    with (
        closing(PostgresSink(landing.setting, Timeouts(lock_seconds=120))) as patient,
        ThreadPoolExecutor() as pool,
    ):
        with psycopg.connect(landing.setting) as user:
            user.execute("SELECT * FROM landing.orders")
            widening = pool.submit(commit, patient, TO_LONG, views=[WIDE])
            while landing.execute(waiting) == [(0,)]:
                time.sleep(0.01)
            with psycopg.connect(landing.setting, options="-c lock_timeout=10s") as reader:
                for relation in ("landing.orders", "published.finance__orders"):
                    assert reader.execute(f"SELECT n FROM {relation}").fetchall() == [(1,)]
                    reader.rollback()
            assert not widening.done()
        assert widening.result().head.number == 2


def test_a_missing_grant_is_no_verdict_on_rows(landing, sink, analyst):
    create(sink, {"n": INT32})
    landing.execute(
        f"GRANT USAGE ON SCHEMA landing, _driftgate TO {analyst}; GRANT ALL ON _driftgate.heads TO {analyst}"
    )
    with (
        closing(PostgresSink(landing.setting.replace("postgres@", f"{analyst}@"))) as limited,
        pytest.raises(UnavailableError, match="permission denied"),
    ):
        commit(limited, rows={"n": [1]})


def test_an_outage_is_reported_without_the_password_and_outlived(landing, postgres):
    with closing(PostgresSink(landing.setting.replace("postgres@", "postgres:hunter2@"))) as sink:
        state = create(sink, {"n": INT32}, rows={"n": [1]})
        postgres.stop("immediate")
        for action in (
            lambda: commit(sink),
            lambda: sink.tables("landing"),
            lambda: select(sink, "SELECT 1"),
        ):
            with pytest.raises(UnavailableError, match=str(postgres.port)) as outage:
                action()
            assert "hunter2" not in str(outage.value)
        postgres.start()
        assert (sink.read(ORDERS), stored(sink, "n")) == (state, [1])


@pytest.mark.parametrize("password", ["x@hunter2", "hunter2/x", "hunter2%zz", "1/hunter2"])
def test_a_mistyped_address_does_not_show_its_password(landing, password):
    with pytest.raises(InputError) as mistake:
        PostgresSink(f"postgresql://user:{password}@127.0.0.1/shop")
    assert "hunter2" not in str(mistake.value)

"""The sink, the inspector, the ledger and the registry on silent, slow, pooled and demoted servers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from gate.ledger.database import Ledger
from gate.model.table import TableColumn, WidenColumn
from gate.sinks.postgres.connections import Server, Timeouts
from gate.sinks.postgres.inspection import PostgresInspector
from gate.sinks.postgres.sink import PostgresSink
from registry.errors import UnavailableError
from registry.model.types import INT32, INT64
from registry.store import Registry
from tests.support.commits import commit, create, stored
from tests.support.postgres import Postgres, pgbouncer
from tests.support.project import Project, record
from tests.support.proxy import Proxy

SECONDS = 0.4


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres.port) as running:
        yield running


@pytest.fixture(scope="module")
def bouncer_port(postgres):
    with pgbouncer(postgres) as port:
        yield port


@pytest.fixture
def bounced_url(postgres, postgres_url, bouncer_port):
    """PgBouncer has three sessions to take turns with."""
    url = postgres_url.replace(f":{postgres.port}/", f":{bouncer_port}/")
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(psycopg.connect(url)).execute("SELECT 1")
    return url


@contextmanager
def as_sink(url):
    with closing(Server(url, Timeouts(), SECONDS)) as server:

        @contextmanager
        def writing():
            with server.transaction() as connection:
                yield connection.execute
                connection.commit()

        yield writing


@contextmanager
def as_ledger(url):
    with closing(Ledger(url, SECONDS)) as ledger:

        @contextmanager
        def writing():
            with ledger.writing() as connection:
                yield connection.exec_driver_sql

        yield writing


@pytest.fixture(params=[as_sink, as_ledger])
def client(request):
    """The two pools. `with client(url) as writing, writing() as execute:` runs SQL in a transaction."""
    return request.param


def execute(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql)


def inherit(url, setting):
    execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")


def fill_pool(writing):
    with writing(), writing(), writing():
        pass


def test_a_server_that_accepts_and_never_answers_is_an_outage_that_ends(postgres_url, proxy):
    url = proxy.url(postgres_url)
    with (
        closing(PostgresSink(url, call_seconds=SECONDS)) as sink,
        closing(PostgresInspector(url, is_landing=False, call_seconds=SECONDS)) as inspector,
        Registry.open(url, call_seconds=SECONDS) as registry,
        ThreadPoolExecutor(4) as pool,
    ):
        calls = [
            lambda: sink.tables("landing"),
            lambda: inspector.tables("landing"),
            lambda: registry.ids_in("orders-value"),
            lambda: Ledger(url, SECONDS).close(),
        ]
        assert not any(call() for call in calls)
        proxy.silence()
        assert [type(each.exception()) for each in list(map(pool.submit, calls))] == [UnavailableError] * 4
        proxy.recover()
        assert not any(call() for call in calls)


def test_a_connection_that_falls_silent_in_a_statement_is_given_up(client, postgres_url, proxy):
    with client(proxy.url(postgres_url)) as writing:
        fill_pool(writing)
        with pytest.raises(UnavailableError, match=r"no answer within 0\.4 seconds"), writing() as run:  # noqa: PT012
            proxy.black_hole()
            run("SELECT 1")
        with writing() as run:
            assert run("SELECT 2").fetchone() == (2,)


def test_an_answer_that_is_lost_after_a_long_statement_is_given_up(postgres_url, proxy):
    def wait_for_lock():
        with as_sink(proxy.url(postgres_url)) as writing, writing() as run:
            run("SELECT pg_advisory_xact_lock(1)")

    with ThreadPoolExecutor() as pool:
        with psycopg.connect(postgres_url) as other:
            other.execute("SELECT pg_advisory_xact_lock(1)")
            waiting = pool.submit(wait_for_lock)
            while proxy.accepted < 3:  # A second probe shows that the first found the statement running.
                other.execute("SELECT pg_sleep(0.02)")
            proxy.black_hole()
        assert "no answer" in str(waiting.exception())


def test_a_long_statement_outlasts_the_deadline_and_inherited_limits(
    client, postgres, postgres_url, bouncer_port
):
    inherit(postgres_url, "statement_timeout = 500")
    inherit(postgres_url, "synchronous_commit = off")
    with client(postgres_url.replace(f":{postgres.port}/", f":{bouncer_port}/")) as writing, writing() as run:
        assert run("SELECT current_setting('synchronous_commit') FROM pg_sleep(1)").fetchone() == ("on",)


def test_a_slow_widening_completes(postgres_url):
    with closing(PostgresSink(postgres_url)) as sink:
        create(sink, {"n": INT32}, rows={"n": [1]})
    execute(
        postgres_url,
        "CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); END';"
        " CREATE EVENT TRIGGER slow ON table_rewrite EXECUTE FUNCTION slow()",
    )
    inherit(postgres_url, "statement_timeout = 500")
    with closing(PostgresSink(postgres_url, call_seconds=SECONDS)) as sink:
        commit(sink, WidenColumn(TableColumn("n", INT64), INT32), rows={"n": [2**40], "_offset": [0]})
        assert stored(sink, "n") == [2**40, 1]


def test_a_locked_ledger_is_an_outage_also_for_a_reader(postgres_url):
    with closing(Ledger(postgres_url, SECONDS)) as ledger, psycopg.connect(postgres_url) as user:
        user.execute("LOCK TABLE gate_format")
        with pytest.raises(UnavailableError, match="lock timeout"), ledger.reading() as connection:
            connection.exec_driver_sql("SELECT * FROM gate_format")


def test_everything_works_behind_pgbouncer(tmp_path, bounced_url):
    project = Project(tmp_path, landing=bounced_url, ledger=bounced_url, registry={"store": bounced_url})
    narrow, wide = project.register(record(n="int")), project.register(record(n="long"))
    for n in range(3):
        project.feed(narrow(n=n))
    project.feed(wide(n=2**40))
    assert project.column("n") == [0, 1, 2, 2**40]
    with project.services() as services:
        for _ in range(12):  # psycopg would prepare a statement that it has run five times.
            assert services.registry.versions("s-value") == [1, 2]
            assert services.snapshot(services.stream("s")).progress.landed == 4


def test_connections_to_a_standby_are_dropped_after_a_failover(postgres, postgres_url, proxy):
    Ledger(postgres_url).close()
    with Postgres(primary=postgres) as standby:
        for client in (as_sink, as_ledger):
            proxy.switch(standby.port)
            with client(proxy.url(postgres_url)) as writing:
                fill_pool(writing)
                with pytest.raises(UnavailableError, match="read-only"), writing() as run:
                    run("CREATE TABLE refused ()")
                proxy.switch(postgres.port)
                with writing() as first, writing() as second:
                    first(f"CREATE TABLE {client.__name__}_1 ()")
                    second(f"CREATE TABLE {client.__name__}_2 ()")

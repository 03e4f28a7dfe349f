"""Deadlines, secrets, and where a catalog's properties come from."""

import socket
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from gate.sinks.iceberg import BACKEND, errors
from gate.sinks.iceberg.inspection import IcebergInspector
from gate.sinks.iceberg.properties import resolve, secrets
from gate.sinks.iceberg.sink import IcebergSink
from registry.errors import InputError, UnavailableError
from registry.model.types import INT32
from tests.support.commits import ORDERS, commit, create, next_commit, numbered, stored
from tests.support.proxy import Proxy
from tests.support.sinks import IcebergLanding

# Without a deadline these tests would hang.
pytestmark = pytest.mark.timeout(60)


@contextmanager
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    "properties",
    [
        pytest.param({"uri": "http://{}"}, id="REST"),
        pytest.param(
            {"uri": "http://{}", "credential": "id:secret", "oauth2-server-uri": "http://{}/token"},
            id="OAuth",
        ),
        pytest.param({"uri": "postgresql+psycopg://gate@{}/catalog"}, id="SQL"),
    ],
)
def test_a_catalog_that_never_answers_is_an_outage(properties):
    with silent_server() as address:
        given = {key: value.format(address) for key, value in properties.items()}
        with closing(IcebergSink(given, call_seconds=0.2)) as sink, pytest.raises(UnavailableError):
            sink.read(ORDERS)
        inspector = IcebergInspector(given, is_landing=False, call_seconds=0.2)
        with closing(inspector), pytest.raises(UnavailableError):
            inspector.read([ORDERS])


def test_a_sql_catalog_is_used_again_after_its_connections_fall_silent(postgres_url, tmp_path):
    with Proxy(urlsplit(postgres_url).port) as proxy:
        uri = proxy.url(postgres_url).replace("postgresql:", "postgresql+psycopg:")
        with closing(IcebergSink({"uri": uri, "warehouse": str(tmp_path)}, call_seconds=2)) as sink:
            state = create(sink, {"n": INT32}, rows=numbered(n=[0]))
            proxy.black_hole()
            with pytest.raises(UnavailableError, match="has not answered in 2 seconds"):
                sink.commit(next_commit(state, rows=numbered(1, n=[-1])))
            commit(sink, rows=numbered(1, n=[1]))
            assert stored(sink, "n") == [0, 1]


def test_s3_that_falls_silent_is_an_outage_until_it_answers(s3, tmp_path):
    with Proxy(urlsplit(s3.endpoint).port) as proxy:
        properties = IcebergLanding(tmp_path, s3).setting["iceberg"] | {"s3.endpoint": proxy.url(s3.endpoint)}
        with closing(IcebergSink(properties, call_seconds=3)) as sink:
            create(sink, {"n": INT32}, rows=numbered(n=[0]))
            table = sink._client.load(ORDERS)
            proxy.silence()
            with pytest.raises(UnavailableError, match="warehouse"), sink._client.using_files():
                table.scan().plan_files()
            proxy.recover()
            commit(sink, rows=numbered(1, n=[1]))
            assert stored(sink, "n") == [0, 1]


@pytest.mark.parametrize("key", ["token", "header.X-Api-Key"])
@pytest.mark.parametrize("secret", ["hunter2\n", "hunter2\r\n", "hunter2\nhunter2", "hunter2\u2603"])
def test_a_token_is_in_no_error(key, secret):
    with silent_server() as address:
        properties = {"uri": f"http://{address}", "oauth2-server-uri": f"http://{address}", key: secret}
        with pytest.raises((InputError, UnavailableError)) as failure:
            IcebergSink(properties, call_seconds=0.05).read(ORDERS)
    assert "hunter2" not in str(failure.value)
    assert isinstance(failure.value, UnavailableError) == secret.endswith("\n")


@pytest.mark.parametrize(
    ("properties", "printed"),
    [
        ({"credential": "id:hunter2"}, "client_secret=hunter2"),
        ({"credential": "id:hunter2 +"}, "client_secret=hunter2+%2B"),
        ({"s3.secret-access-key": "hunter2\n\tx"}, "b'hunter2\\n\\tx'"),
        ({"s3.session-token": "hunter2\nx"}, "hunter2\nx"),
        ({"uri": "postgresql://gate:hunter2%40@db/catalog"}, "hunter2@"),
        ({"uri": "https://catalog?token=hunter2"}, "hunter2"),
        ({"s3.proxy-uri": "http://gate:hunter2@proxy"}, "hunter2"),
        ({"auth": {"type": "basic", "basic": {"password": "hunter2"}}}, "hunter2"),
        ({}, "Bearer hunter2.vended"),
    ],
)
def test_no_spelling_of_a_secret_is_in_an_error(properties, printed):
    text = errors.cause(ValueError(f"wrong: {printed}"), secrets(properties))
    assert text.startswith("wrong: ")
    assert "hunter2" not in text


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("PYICEBERG_HOME", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path


def named(folder, **more):
    return BACKEND.parse({"iceberg": {"name": "prod", **more}}, folder)


def test_a_name_alone_means_the_catalog_in_pyicebergs_config(home):
    (home / ".pyiceberg.yaml").write_text(
        f"catalog:\n  prod:\n    uri: sqlite:///{home}/prod.db\n    warehouse: {home}/lake\n"
        "    s3.request-timeout: 99\n"
    )
    with closing(IcebergSink(named(home / "project"))) as sink:
        create(sink, {"n": INT32}, rows=numbered(n=[1]))
    with closing(IcebergInspector(named(home / "project"), is_landing=True)) as inspector:
        assert inspector.tables("landing") == [ORDERS]
    assert len(list(home.glob("lake/**/*.parquet"))) == 1
    assert not (home / "project").exists()
    assert resolve(named(home), 20)["s3.request-timeout"] == "99"


def test_the_environment_describes_a_catalog_too(home, monkeypatch):
    monkeypatch.setenv("PYICEBERG_CATALOG__PROD__URI", "https://catalog.example")
    properties = resolve(named(home, warehouse="sales"), 20)
    assert (properties["uri"], properties["warehouse"]) == ("https://catalog.example", "sales")


def test_a_name_that_nothing_describes_is_an_error_unless_it_has_been_a_local_catalog(home):
    with pytest.raises(InputError, match="has no catalog `prod`"):
        IcebergSink(named(home)).read(ORDERS)
    with closing(IcebergSink(named(home, type="sql"))) as sink:
        state = create(sink, {"n": INT32})
    with closing(IcebergSink(named(home))) as sink:
        assert sink.read(ORDERS) == state


def test_a_damaged_config_of_pyicebergs_is_not_quoted(home):
    (home / ".pyiceberg.yaml").write_text("catalog:\n  prod: {token: hunter2\n")
    with pytest.raises(InputError, match="cannot be read") as failure:
        IcebergSink(named(home)).read(ORDERS)
    assert "hunter2" not in str(failure.value)

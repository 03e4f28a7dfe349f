"""Server processes that share one PostgreSQL database."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from gate.web.server import serving
from tests.support.registries import body, config_in, order, server_process, write_config

CLIENTS = 32
_BLOCKED_INSERTS = """
    SELECT count(*) FROM pg_locks WHERE relation = 'registry_versions'::regclass AND NOT granted
"""


@pytest.fixture
def http():
    with httpx.Client(timeout=60) as client:
        yield client


@pytest.fixture
def two_servers(tmp_path, postgres_url):
    config = write_config(tmp_path, registry={"store": postgres_url})
    with server_process(config) as first, server_process(config) as second:
        yield first, second


def register(http, url, subject, doc):
    reply = (
        http.post(f"{url}/subjects/{subject}/versions", json=body(order(doc=doc))).raise_for_status().json()
    )
    return subject, reply["version"], reply["id"], reply["schema"]


def stored(http, url):
    records = http.get(f"{url}/schemas").json()
    return {(each["subject"], each["version"], each["id"], each["schema"]) for each in records}


def assert_nothing_is_doubled_or_missing(versions):
    ids = {(id, schema) for _, _, id, schema in versions}
    assert sorted(id for id, _ in ids) == list(range(1, len({schema for _, schema in ids}) + 1))
    for subject, of_subject in itertools.groupby(sorted(versions), key=lambda version: version[0]):
        _, numbers, held, _ = zip(*of_subject, strict=True)
        assert list(numbers) == list(range(1, len(set(held)) + 1)), subject


def test_32_clients_through_two_servers(http, two_servers):
    urls = [url for _, url in two_servers]
    together = threading.Barrier(CLIENTS)

    def client(number):
        # All race for one schema, then for one subject's next version, then for one schema in many subjects.
        sent = [("same", "shared"), ("crowded", f"a{number}"), (f"own{number}", "spread")]
        sent += [("crowded", f"b{number // 2}"), (f"own{number}", f"c{number}")]
        together.wait()
        return [register(http, urls[number % 2], subject, doc) for subject, doc in sent]

    with ThreadPoolExecutor(CLIENTS) as pool:
        acknowledged = set(itertools.chain.from_iterable(pool.map(client, range(CLIENTS))))
    assert len(acknowledged) == 1 + 32 + 32 + 16 + 32
    assert acknowledged == stored(http, urls[0]) == stored(http, urls[1])
    assert_nothing_is_doubled_or_missing(acknowledged)


def test_a_server_killed_in_mid_write_loses_nothing_that_it_acknowledged(http, two_servers, postgres_url):
    (doomed, doomed_url), (_, url) = two_servers
    acknowledged = []

    def client(number):
        for turn in itertools.count():
            try:
                acknowledged.append(register(http, doomed_url, f"s{number % 2}", f"{number}.{turn}"))
            except httpx.TransportError:
                return

    def wait_for(condition):
        while not condition():
            assert not any(each.done() for each in clients)
            time.sleep(0.01)

    with ThreadPoolExecutor(4) as pool, psycopg.connect(postgres_url) as database:
        clients = [pool.submit(client, number) for number in range(4)]
        try:
            wait_for(lambda: len(acknowledged) >= 20)
            # The next writer takes an id and stores its schema, and then has to wait with its version.
            database.execute("LOCK TABLE registry_versions IN SHARE MODE")
            wait_for(lambda: database.execute(_BLOCKED_INSERTS).fetchone()[0])
        finally:
            doomed.kill()
            doomed.wait()

    acknowledged.append(register(http, url, "s0", "afterwards"))
    assert set(acknowledged) <= stored(http, url)
    assert_nothing_is_doubled_or_missing(stored(http, url))


def test_an_outage_is_a_store_error_and_passes(http, tmp_path, postgres, postgres_url):
    with serving(config_in(tmp_path, registry={"store": postgres_url})) as url:
        version = register(http, url, "a", "before")
        postgres.stop("immediate")
        response = http.get(f"{url}/subjects")
        assert (response.status_code, response.json()["error_code"]) == (500, 50001)
        postgres.start()
        assert stored(http, url) == {version}

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gate.audit.reader import CatalogReader
from gate.config.settings import LiveSettings
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from gate.runtime import retry
from registry.errors import InputError, UnavailableError
from registry.model.types import INT32

T = TableName("s", "t")
TABLE = LiveTable("iceberg", (CatalogColumn("id", INT32),))


class Catalog:
    engine, location = "iceberg", "somewhere"

    def __init__(self, *failures):
        self.failures, self.calls = list(failures), 0

    def read(self, tables):
        self.calls += 1
        if self.failures:
            raise self.failures.pop(0)
        return dict.fromkeys(tables, TABLE)


@pytest.mark.parametrize(
    ("failures", "calls", "answers"),
    [
        pytest.param([UnavailableError()] * 2, 3, True, id="an outage that ends"),
        pytest.param([UnavailableError()] * 9, 3, False, id="a spent budget"),
        pytest.param([InputError()], 1, False, id="a refused login is not tried again"),
    ],
)
def test_attempts_are_bounded_and_the_waits_grow(failures, calls, answers, monkeypatch):
    waits, catalog = [], Catalog(*failures)
    monkeypatch.setattr(retry, "FIRST_SECONDS", 1)
    monkeypatch.setattr(retry.time, "sleep", waits.append)

    reading = CatalogReader(LiveSettings(attempts=3)).read(catalog, {T: ""})[T]

    assert catalog.calls == calls
    assert reading.table == TABLE if answers else reading is failures[0]
    assert [2**n / 2 <= wait <= 2**n for n, wait in enumerate(waits)] == [True] * (calls - 1)


def test_a_reading_is_kept_until_it_is_old_or_the_gate_has_made_ddl(clock):
    clock.freeze()
    catalog = Catalog()
    reader = CatalogReader(LiveSettings(cache_seconds=30))
    calls = []
    for now, version in ((0, "a"), (29, "a"), (29, "b"), (58, "b"), (60, "b")):
        clock.set(now)
        reader.read(catalog, {T: version})
        calls.append(catalog.calls)
    assert calls == [1, 1, 2, 2, 3]


def test_calls_at_once_reach_the_limit_and_no_more():
    inside, counts, pair = [], [], threading.Barrier(2, timeout=30)

    class Slow(Catalog):
        def read(self, tables):
            inside.append(1)
            counts.append(len(inside))
            pair.wait()
            inside.pop()
            return {}

    reader = CatalogReader(LiveSettings(concurrent_calls=2, cache_seconds=0))
    tables = {TableName("s", str(number)): "" for number in range(6)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: reader.read(Slow(), tables), range(8)))
    assert max(counts) == 2

"""A service that keeps many calls waiting keeps no further one waiting."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from gate.schemas.store import StoreRegistry
from gate.sinks.postgres.connections import Server, Timeouts
from registry.errors import UnavailableError
from registry.store import Registry


def test_postgres_hardly_waits_for_a_lock_while_five_transactions_are_slow(postgres_url, clock):
    def lock_timeout():
        with server.transaction() as connection:
            return connection.execute("SHOW lock_timeout").fetchone()[0]

    clock.freeze()
    found = []
    with closing(Server(postgres_url, Timeouts())) as server:
        with ExitStack() as slow:
            for count, seconds in ((4, 3), (1, 1), (0, 2)):
                for _ in range(count):
                    slow.enter_context(server.transaction())
                clock.advance(seconds)
                found.append(lock_timeout())
        assert [*found, lock_timeout()] == ["5s", "5s", "50ms", "5s"]


def test_a_store_that_keeps_five_calls_waiting_fails_the_next_at_once(tmp_path, clock, monkeypatch):
    waiting, answer = threading.Barrier(6, timeout=60), threading.Event()
    with closing(StoreRegistry(f"sqlite:///{tmp_path}/registry.db")) as store, ThreadPoolExecutor(5) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(Registry, "ids_in", lambda *_: (waiting.wait(), answer.wait(60), [1])[-1])
            calls = [pool.submit(store.versions, "s-value") for _ in range(5)]
            waiting.wait()
        clock.advance(3)
        try:
            with pytest.raises(UnavailableError, match="has not answered earlier requests"):
                store.versions("s-value")
        finally:
            answer.set()
        assert ([each.result() for each in calls], store.versions("s-value")) == ([[1]] * 5, [])

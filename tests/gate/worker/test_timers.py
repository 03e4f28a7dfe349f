import asyncio
import logging
import threading
import time

import pytest

from gate.config.load import load_config
from gate.runtime import retry
from gate.worker import service
from gate.worker.consumer_loop import BatchLoop
from gate.worker.outbox import Outbox
from registry.errors import UnavailableError


@pytest.fixture
def run_worker(project, monkeypatch):
    """Runs a worker whose outbox timer calls `action`, and stops it once `done` is set."""

    def run(action, done):
        async def work():
            worker = service.Worker(load_config(project.config))
            await worker.start()
            assert await asyncio.to_thread(done.wait, 60)
            await worker.stop()

        monkeypatch.setattr(service, "PUBLISH_SECONDS", 0.01)
        monkeypatch.setattr(BatchLoop, "run", lambda self: self._stopping.wait())
        monkeypatch.setattr(Outbox, "publish", lambda _, wait_seconds=0: wait_seconds or action())
        asyncio.run(work())

    return run


def test_slow_runs_do_not_overlap_or_warn_and_a_stop_waits_for_the_last(run_worker, caplog):
    steps, done = [], threading.Event()

    def action():
        steps.append("start")
        if len(steps) == 5:
            done.set()
        time.sleep(0.1)
        steps.append("end")

    run_worker(action, done)
    assert steps == ["start", "end"] * max(3, len(steps) // 2)
    assert [each.message for each in caplog.records if each.levelno >= logging.WARNING] == []


def test_a_failing_timer_is_logged_and_tried_again_after_a_delay(run_worker, monkeypatch, caplog):
    monkeypatch.setattr(retry, "delay", lambda failures: 0.3)
    times, done = [], threading.Event()

    def action():
        times.append(time.monotonic())
        if len(times) == 1:
            raise UnavailableError("Kafka is down.")
        done.set()

    run_worker(action, done)
    assert times[1] - times[0] >= 0.29
    assert "Kafka is down." in caplog.text

import threading
import time

import pytest

from gate.runtime.jobs import Job


@pytest.mark.parametrize(("cpu_seconds", "overdue"), [(0, True), (0.1, False)], ids=["waiting", "computing"])
def test_only_time_spent_waiting_counts(clock, cpu_seconds, overdue):
    ready, release = threading.Event(), threading.Event()

    def work():
        while time.thread_time() < cpu_seconds:
            pass
        ready.set()
        release.wait()

    clock.freeze()
    job = Job(work, 2)
    assert ready.wait(60)
    clock.advance(3)
    found = job.is_overdue
    clock.advance(3)
    assert (found, job.is_overdue) == (overdue, True)
    release.set()

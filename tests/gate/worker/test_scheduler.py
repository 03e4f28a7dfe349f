from types import SimpleNamespace

import pytest

from gate.worker.scheduler import start_jobs
from gate.worker.stream_task import JobKind

BATCH = 1000


class Task:
    """A stream with a full batch to land."""

    def __init__(self, clock, is_failing=False):
        self.job, self.bytes_in_flight, self.is_landing, self.is_failing = None, 0, False, is_failing
        self.buffer, self._clock = SimpleNamespace(size=BATCH, since=1), clock

    def due(self, **_):
        return None if self.job else JobKind.LAND

    def start(self, _):
        self.job = SimpleNamespace(started_at=self._clock.monotonic())
        self.bytes_in_flight, self.is_landing = BATCH, True


@pytest.mark.parametrize(
    ("is_failing", "running"),
    [
        pytest.param(False, [6, 6, 7, 7, 8, 8, 8], id="two more start, one at a time, beside slow ones"),
        pytest.param(True, [2] * 7, id="failing streams get no more"),
    ],
)
def test_large_batches_that_wait_leave_room_for_another_within_a_bound(clock, is_failing, running):
    clock.freeze()
    tasks, found = [Task(clock, is_failing) for _ in range(20)], []
    for _ in running:
        start_jobs(tasks, BATCH, flush=False, until_idle=False)
        found.append(sum(each.is_landing for each in tasks))
        clock.advance(2)
    assert found == running


def test_a_look_up_gets_its_turn_among_streams_that_always_have_a_batch(clock):
    clock.freeze()
    busy, new = [Task(clock) for _ in range(50)], Task(clock)
    new.due, new.buffer.since, new.next_job_at = lambda **_: JobKind.LOCATE, None, clock.monotonic()
    for each in busy:
        each.buffer.size = 0
    for _ in range(4):  # They take every place.
        clock.advance(2)
        start_jobs(busy, BATCH, flush=False, until_idle=False)
    for each in busy:
        each.buffer.since = clock.monotonic()
    busy[0].job = None
    clock.advance(2)
    start_jobs([*busy, new], BATCH, flush=False, until_idle=False)
    assert new.job

"""Decides which streams' jobs start, so that those that wait for a service hold up no other."""

from collections.abc import Collection

from gate.worker.stream_task import JobKind, StreamTask
from registry import clock

# At most this many batches, and as many look-ups, are worked on at once.
THREADS = 6
# A job that has run for this long is taken to be waiting, and gives its place to another.
WAITING_SECONDS = 1.0
# A job that has run for this long is no longer waited for, neither by polling nor by another large batch.
SLOW_SECONDS = 3.0
# Each job may hold connections, so those that wait are limited too. Streams that fail get only a part. No one
# service can use up the rest, because its bulkhead fails further calls at once.
MOST_JOBS = 36
MOST_RETRIES = 12
# The bytes that may be landing, in full batches: of healthy streams, of failing ones, and beside slow jobs.
_BATCHES, _RETRIED_BATCHES, _SPARE_BATCHES = THREADS, 2, 2


def start_jobs(tasks: Collection[StreamTask], batch_bytes: float, *, flush: bool, until_idle: bool) -> None:
    """Start the jobs that are due and have room: healthy streams first, refreshes last, oldest first."""
    due = [(task, kind) for task in tasks if (kind := task.due(flush=flush, until_idle=until_idle))]
    due.sort(key=lambda each: _order(*each))
    running, full = [task for task in tasks if task.job], set()
    for task, kind in due:
        lands = kind is JobKind.LAND
        if (task.is_failing, lands) in full:  # Starting more jobs cannot free a place.
            continue
        # Failing streams are counted apart, so that their retries never use up what the others need.
        peers = [each for each in running if each.is_failing == task.is_failing]
        if not _has_place(task, lands, running, peers):
            full.add((task.is_failing, lands))
        elif not lands or _fits(task, peers, batch_bytes):
            task.start(kind)
            running.append(task)


def is_waiting(task: StreamTask, seconds: float = WAITING_SECONDS) -> bool:
    return task.job is not None and clock.monotonic() - task.job.started_at > seconds


def _order(task: StreamTask, kind: JobKind) -> tuple[bool, bool, float]:
    return task.is_failing, kind is JobKind.REFRESH, task.buffer.since or task.next_job_at


def _has_place(task: StreamTask, lands: bool, running: list[StreamTask], peers: list[StreamTask]) -> bool:
    """Return whether the limits on the number of jobs allow one more batch, or one more look-up."""
    working = sum(each.is_landing == lands and not is_waiting(each) for each in running)
    most_jobs = MOST_RETRIES if task.is_failing else MOST_JOBS - MOST_RETRIES
    return working < THREADS and len(peers) < most_jobs


def _fits(task: StreamTask, peers: list[StreamTask], batch_bytes: float) -> bool:
    """Return whether there is memory for the task's batch. There always is for a small one."""
    landing = [each for each in peers if each.is_landing]
    most = _RETRIED_BATCHES if task.is_failing else _BATCHES
    if not task.is_failing and all(is_waiting(each, SLOW_SECONDS) for each in landing):
        most += _SPARE_BATCHES
    is_small = task.buffer.size < batch_bytes / MOST_JOBS
    return is_small or sum(each.bytes_in_flight for each in landing) < most * batch_bytes

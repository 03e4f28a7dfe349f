"""Decides which streams' jobs start, so that those that wait for a service hold up no other."""

from collections.abc import Collection

from gate.worker.stream_task import JobKind, StreamTask
from registry import clock

# At most this many batches, and as many look-ups, are worked on at once.
THREADS = 6
# A job that has run for this long is taken to be waiting, and gives its place to another.
WAITING_SECONDS = 1.0
# Each job may hold connections, so those that wait are limited too. Streams that fail get only a part.
MOST_JOBS = 36
MOST_RETRIES = 12


def start_jobs(tasks: Collection[StreamTask], batch_bytes: float, *, flush: bool, until_idle: bool) -> None:
    """Start the jobs that are due and have room: healthy streams first, batches first, and oldest first."""
    due = [(task, kind) for task in tasks if (kind := task.due(flush=flush, until_idle=until_idle))]
    due.sort(key=lambda each: (bool(each[0].fault), each[1], each[0].buffer.since or each[0].next_job_at))
    running = [task for task in tasks if task.job]
    for task, kind in due:
        if _has_room(task, kind, running, batch_bytes):
            task.start(kind)
            running.append(task)


def is_waiting(task: StreamTask, seconds: float = WAITING_SECONDS) -> bool:
    return task.job is not None and clock.monotonic() - task.job.started_at > seconds


def _has_room(task: StreamTask, kind: JobKind, running: list[StreamTask], batch_bytes: float) -> bool:
    lands = kind is JobKind.LAND
    working = sum(each.is_landing == lands and not is_waiting(each) for each in running)
    # Failing streams are counted apart, so that their retries never use up what the others need.
    peers = [each for each in running if bool(each.fault) == bool(task.fault)]
    most_jobs, most_batches = (MOST_RETRIES, 2) if task.fault else (MOST_JOBS - MOST_RETRIES, THREADS)
    is_small = not lands or task.buffer.size < batch_bytes / MOST_JOBS
    fits = is_small or sum(each.bytes_in_flight for each in peers) < most_batches * batch_bytes
    return working < THREADS and len(peers) < most_jobs and fits

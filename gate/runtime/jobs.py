"""Runs work in a thread with a deadline. A thread cannot be killed, so work that is late is abandoned."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from registry import clock

T = TypeVar("T")

_THREAD_NAME = "driftgate-job"
# A thread that uses this share of a core is computing, not waiting, even on a machine that is overloaded.
_BUSY_SHARE = 0.015
_SAMPLE_SECONDS = 2.0
# However busy, a job ends after this many times its deadline.
_MOST_EXTENSIONS = 15
_current = threading.local()


class Job(Future[T]):
    """The result of `action`, which starts at once, in a thread that does not keep the process alive.

    Time spent computing does not count: another attempt would only compete with this one for the processor.
    """

    def __init__(self, action: Callable[[], T], seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.started_at = clock.monotonic()
        self.deadline = self.started_at + seconds
        self.busy_seconds = 0.0
        self._cpu_clock: int | None = None
        self._sample = self.started_at, 0.0
        self.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=(action,), name=_THREAD_NAME, daemon=True).start()

    @property
    def is_overdue(self) -> bool:
        now, (sampled_at, used_before) = clock.monotonic(), self._sample
        if self._cpu_clock is not None and now - sampled_at >= _SAMPLE_SECONDS:
            with suppress(OSError):  # The thread has ended.
                self._sample = now, (used := time.clock_gettime(self._cpu_clock))
                if used - used_before > _BUSY_SHARE * (now - sampled_at):
                    self.busy_seconds += min(now - sampled_at, 2 * _SAMPLE_SECONDS)
        allowance = min(self.busy_seconds, _MOST_EXTENSIONS * self.seconds)
        return now > self.deadline + allowance and not self.done()

    def _run(self, action: Callable[[], T]) -> None:
        _current.job = self
        if sys.platform == "linux":
            self._cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
        try:
            self.set_result(action())
        except BaseException as error:
            self.set_exception(error)


@contextmanager
def not_counted(seconds: float) -> Iterator[None]:
    """Leave up to `seconds` of the block out of the time of this thread's job, if it has one."""
    job: Job[Any] | None = getattr(_current, "job", None)
    if job is None:
        yield
        return
    began, deadline, busy_seconds = clock.monotonic(), job.deadline, job.busy_seconds
    job.deadline += seconds
    try:
        yield
    finally:
        job.deadline = deadline + min(seconds, clock.monotonic() - began)
        if seconds:  # Or the block would be left out twice.
            job.busy_seconds = busy_seconds


def renew_deadline() -> None:
    """Give this thread's job, if it has one, its whole time again, because it has made progress."""
    if job := getattr(_current, "job", None):
        job.deadline, job.busy_seconds = clock.monotonic() + job.seconds, 0.0


def any_running() -> bool:
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())

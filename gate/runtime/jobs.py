"""Runs work in a thread with a deadline. A thread cannot be killed, so work that is late is abandoned."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from registry import clock

T = TypeVar("T")

_THREAD_NAME = "driftgate-job"
_current = threading.local()


class Job(Future[T]):
    """The result of `action`, which starts at once, in a thread that does not keep the process alive."""

    def __init__(self, action: Callable[[], T], seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.started_at = clock.monotonic()
        self.deadline = self.started_at + seconds
        self.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=(action,), name=_THREAD_NAME, daemon=True).start()

    @property
    def is_overdue(self) -> bool:
        return clock.monotonic() > self.deadline and not self.done()

    def _run(self, action: Callable[[], T]) -> None:
        _current.job = self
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
    began, deadline = clock.monotonic(), job.deadline
    job.deadline += seconds
    try:
        yield
    finally:
        job.deadline = deadline + min(seconds, clock.monotonic() - began)


def renew_deadline() -> None:
    """Give this thread's job, if it has one, its whole time again, because it has made progress."""
    if job := getattr(_current, "job", None):
        job.deadline = clock.monotonic() + job.seconds


def any_running() -> bool:
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())

"""Runs a program and measures it with all its descendants, through Linux's /proc."""

import os
import select
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 600
_SAMPLE_SECONDS = 0.1
_TICKS = os.sysconf("SC_CLK_TCK")
# A sample in which a program used less than this share of one core counts as waiting.
_IDLE_SHARE = 0.15


class Failure(Exception):
    """A program failed, or its rows are not what was produced."""


@dataclass(frozen=True)
class Cost:
    """In seconds. Idle `waiting` has been taken out of `wall`, and a JVM's `compiling` out of `cpu`."""

    wall: float
    cpu: float
    peak_mb: float
    waiting: float = 0.0
    compiling: float = 0.0
    server_cpu: float = 0.0


class Process:
    """Leaving `with` kills it, if it is still running."""

    def __init__(self, command: Sequence[object], folder: Path, name: str = "output") -> None:
        self._log = folder / f"{name}.log"
        own = {"PYTHONPATH": ROOT, "RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": folder, "TZ": "UTC"}
        self._started = time.perf_counter()
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=os.environ | {name: str(value) for name, value in own.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._child.pid
        self._exit = os.pidfd_open(self.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()
        os.close(self._exit)

    def require_alive(self) -> None:
        if self._has_ended(0):
            raise self._failure("It ended too early")

    def measure(self, is_done: Callable[[], bool] | None = None) -> Cost:
        """Until it exits. One that never does is measured until `is_done`, less the time that it sat idle."""
        peak = waiting = used = 0.0
        sampled = self._started
        while not self._has_ended(_SAMPLE_SECONDS):
            now, peak = time.perf_counter(), max(peak, peak_mb(self.pid))
            if now - self._started > PATIENCE_SECONDS:
                raise self._failure(f"It took over {PATIENCE_SECONDS} seconds")
            if is_done:
                before, used = used, cpu_seconds(self.pid)
                waiting += now - sampled if used - before < _IDLE_SHARE * (now - sampled) else 0
                sampled = now
                if is_done():
                    return Cost(now - self._started - waiting, used, peak, waiting)
        wall = time.perf_counter() - self._started
        _, status, usage = os.wait4(self.pid, 0)
        self._child.returncode = os.waitstatus_to_exitcode(status)
        if self._child.returncode or is_done:
            raise self._failure(f"It exited with {self._child.returncode}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak)

    def _has_ended(self, seconds: float) -> bool:
        return bool(select.select([self._exit], [], [], seconds)[0])

    def _failure(self, what: str) -> Failure:
        return Failure(f"{what}:\n{self._log.read_text(errors='replace')[-3000:]}")


def measure(command: Sequence[object], folder: Path) -> Cost:
    with Process(command, folder) as process:
        return process.measure()


def wait_until(running: Sequence[Process], condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        for each in running:
            each.require_alive()
        if time.monotonic() > deadline:
            raise Failure(f"The workers took over {PATIENCE_SECONDS} seconds.")
        time.sleep(_SAMPLE_SECONDS)


def cpu_seconds(pid: int) -> float:
    """With that of descendants, living or ended."""
    return sum(int(ticks) for stat in _tree(pid).values() for ticks in stat[11:15]) / _TICKS


def thread_seconds(pid: int, name: str) -> float:
    """The CPU time of the living threads that have this in their names."""
    ticks = 0
    for path in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            label, _, stat = (path / "stat").read_text().rpartition(")")
            ticks += sum(map(int, stat.split()[11:13])) if name in label else 0
    return ticks / _TICKS


def peak_mb(pid: int) -> float:
    """`ru_maxrss` will not do: a child inherits its parent's."""
    peaks = {}
    for each, stat in _tree(pid).items():
        with suppress(OSError, IndexError):
            # Between vfork and exec a child shares its parent's memory, and so its stack address.
            peaks[stat[25]] = int(Path(f"/proc/{each}/status").read_text().split("VmHWM:")[1].split()[0])
    return sum(peaks.values()) / 1024


def _tree(root: int) -> dict[int, list[str]]:
    """The fields of each process's `stat` that follow its name."""
    stats, children = {}, defaultdict(list)
    for pid in (int(each.name) for each in os.scandir("/proc") if each.name.isdigit()):
        with suppress(OSError):
            stats[pid] = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            children[int(stats[pid][1])].append(pid)
    found = [root]
    for pid in found:
        found += children[pid]
    return {pid: stats[pid] for pid in found if pid in stats}

"""The file of results, and the figures that follow from it."""

import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from pydantic import TypeAdapter

from benchmarks.landing.processes import ROOT, Cost

DEFAULT_FILE = ROOT / ".bench" / "results.json"
TINY = 1000
# Start-up varies by about this share from run to run.
_NOISE = 0.1


@dataclass
class Entry:
    """One contestant on one workload. Its `runs` took `read` messages each, and its `startups` TINY."""

    messages: int
    read: int
    machine: str
    commit: str
    runs: list[Cost]
    startups: list[Cost]
    failure: str | None = None

    def startup(self, *kinds: str) -> float:
        """`kinds` are the times of `Cost` to add up."""
        return median(_total(each, kinds) for each in self.startups)

    @property
    def compiling(self) -> float:
        """It goes on long after the first rows have landed, but it ends, so it counts as start-up."""
        return median(each.compiling for each in self.runs)

    def per_message(self, *kinds: str) -> list[float]:
        """Each run's seconds, without start-up. Zero for a run that is too short to tell from start-up."""
        startup = self.startup(*kinds)
        extras = (_total(each, kinds) - startup for each in self.runs)
        return [extra / (self.read - TINY) if extra > _NOISE * startup else 0 for extra in extras]

    def whole(self, *kinds: str) -> float:
        """The seconds for the whole topic, with start-up: projected, if only a share was read."""
        once = self.startup(*kinds) + (self.compiling if "cpu" in kinds else 0)
        return once + median(self.per_message(*kinds)) * (self.messages - TINY)


Results = dict[str, dict[str, Entry]]
_FILE = TypeAdapter(Results)


def load(path: Path) -> Results:
    return _FILE.validate_json(path.read_bytes()) if path.exists() else {}


def save(path: Path, workload: str, contestant: str, entry: Entry) -> None:
    """Every other entry in the file is kept."""
    results = load(path)
    results.setdefault(workload, {})[contestant] = entry
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_FILE.dump_json(results, indent=1) + b"\n")


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model}, {memory:.0f} GB, Python {platform.python_version()}"


def commit() -> str:
    command = ["git", "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def _total(cost: Cost, kinds: tuple[str, ...]) -> float:
    return sum(getattr(cost, kind) for kind in kinds)

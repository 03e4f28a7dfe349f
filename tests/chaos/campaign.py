"""A seeded fault campaign: workers land live traffic while everything that they depend on is broken in turn.

    python -m tests.chaos.campaign [--sink duckdb postgres iceberg] [--faults 200] [--seed 1]
        [--disk FOLDER] [--gentle]

The seed fixes the traffic and the order of the faults; the operating system decides the rest.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

from tests.chaos.checker import ERASED_IDS, problems
from tests.chaos.deployment import VIEW_COLUMNS_A_DAY, Deployment
from tests.chaos.faults import Faults
from tests.chaos.liveness import Liveness
from tests.support.kafka import KafkaBroker
from tests.support.postgres import Postgres
from tests.support.sinks import KINDS

# Faults follow one another for this long before the streams must catch up.
OVERLAP_SECONDS = 20
LAST_FAULTS = 6
WEIGHTS = {
    "kill at a step": 40,
    "kill": 12,
    "freeze at a step": 10,
    "freeze": 4,
    "restart the broker": 2,
    "restart the database": 6,
    "restart the registry": 6,
    "silence a service": 4,
    "freeze a service": 4,
    "black hole": 4,
    "full disk": 6,
    "operate": 13,
}


class Campaign(Deployment):
    """A deployment to which faults are applied, and which is then checked. `applied` counts them."""

    def __init__(self, sink, kafka, postgres, seed, *more, **options):
        super().__init__(sink, kafka, postgres, seed, *more, **options)
        self.applied = Counter()
        self.liveness = Liveness(self.project, self.traffic)
        self._history, self._reported = [], Counter()
        self._random = random.Random(seed)
        self._faults = Faults(self, self.liveness, self._random)

    def run(self, count):
        while (
            self.applied.total() < count
            and self.surprises["a trap that nothing reached"] + self.liveness.found.total() <= 3
        ):
            self.apply(self._random.choices(list(WEIGHTS), WEIGHTS.values())[0])
            self.traffic.evolution = self.applied.total() * 24 // count

    def apply(self, fault, *arguments):
        began = _now()
        self._faults.target = ""
        was_applied = getattr(self._faults, fault.replace(" ", "_"))(*arguments) is not False
        if was_applied:
            self._history.append(f"{began} to {_now()} {fault} {self._faults.target}")
            self.applied[fault] += 1
            self.liveness.fault_ended()
            time.sleep(self._random.random() / 2)
            self.replace_dead_workers()
            self.liveness.check(overlap=OVERLAP_SECONDS)
        self._report(self.surprises + self.liveness.found)

    def erase_command(self):
        people = self.project.write("people.txt", "".join(f"id={each}\n" for each in ERASED_IDS))
        return ["erase", "views", "--from", people]

    def verdict(self):
        self.replace_dead_workers()
        self.liveness.check()
        self.traffic.finish()
        if self.operator:
            self.operator.join(300)
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            worker.join(30)
            self.surprises["a worker outlived SIGTERM"] += worker.is_alive()
        self.run_until_idle()
        for hold in self._cents_holds():
            self.project.cli("approve", hold, "--convert", "amount", "--reason", "the end")
        for hold in (each for each in self.project.holds() if "limits.types" in each["summary"]):
            self.project.cli("approve", hold["id"], "--reason", "the end")  # This finishes a killed replay.
        if any("erasure" in (each["note"] or "") for each in self.project.ask("status")):
            self.project.ask(*self.erase_command(), "--reason", "the end")
        self.run_until_idle()  # It also publishes those commands' events.
        self.surprises["tracebacks"] += self.log.read_text().count("Traceback")
        self.surprises["messages not produced"] += self.traffic.undelivered
        found = problems(self.project, self.topics, self.traffic.sent, 1 + VIEW_COLUMNS_A_DAY)
        found += self.surprises + self.liveness.found
        self._report(found)
        return found

    def _report(self, found):
        """Prints each new problem with the time, the machine's load and the faults that led up to it."""
        for problem in found - self._reported:
            print(f"{_now()} {problem}, at a load of {os.getloadavg()[0]:.0f}, after:")
            print(*(f"    {each}" for each in self._history[-LAST_FAULTS:]), sep="\n", flush=True)
        self._reported = found

    def _cents_holds(self):
        return [each["id"] for each in self.project.holds() if "cents" in each["summary"]]


def _now():
    return time.strftime("%H:%M:%S")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sink", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--disk", type=Path, help="an empty file system of about 1 GB, which is filled again and again"
    )
    parser.add_argument("--gentle", action="store_true", help="less traffic, to run campaigns side by side")
    options, failed = parser.parse_args(), False
    for sink in options.sink:
        began = time.monotonic()
        with mock.patch.object(tempfile, "tempdir", options.disk and str(options.disk)):
            postgres = Postgres()
        with (
            postgres,
            KafkaBroker() as kafka,
            Campaign(sink, kafka, postgres, options.seed, options.disk, gentle=options.gentle) as campaign,
        ):
            try:
                campaign.run(options.faults)
                found = campaign.verdict()
            finally:
                Path(tempfile.gettempdir(), f"driftgate-chaos-{sink}.log").write_bytes(
                    campaign.log.read_bytes()
                )
            events = Counter(each["event"] for each in campaign.project.events())
        print(
            f"{sink}: {len(campaign.traffic.sent):,} messages\n  faults: "
            f"{dict(campaign.applied)}\n  events: {dict(events)}"
        )
        print(
            f"  slowest to land again: {campaign.liveness.slowest:.1f} s, of {time.monotonic() - began:.0f} s"
        )
        print(f"  problems: {dict(found) or 'none'}", flush=True)
        failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()

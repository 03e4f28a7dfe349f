"""A seeded fault campaign: workers land live traffic while everything that they depend on is broken in turn.

    python -m tests.chaos.campaign [--sink duckdb postgres iceberg] [--faults 200] [--seed 1] [--disk FOLDER]

The seed fixes the traffic and the order of the faults; the operating system decides the rest.
"""

import argparse
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from tests.chaos.checker import problems
from tests.chaos.traffic import PARTITIONS, Traffic, order_schema
from tests.support.kafka import KafkaBroker, wait_until
from tests.support.postgres import Postgres, free_port
from tests.support.sinks import KINDS, IcebergLanding
from tests.support.topics import LiveProject

ROOT = Path(__file__).parents[2]
STEPS = [
    f"{when} {step}"
    for step in ("archive", "stage", "commit", "settle", "publish")
    for when in ("before", "after")
]
VIEW_COLUMNS_A_DAY = 12
# Longer than the workers' session timeout, so that the group goes on without the frozen one.
FREEZE_SECONDS = 5
WEIGHTS = {
    "kill at a step": 40,
    "kill": 12,
    "freeze at a step": 10,
    "freeze": 4,
    "restart the broker": 3,
    "restart the database": 6,
    "restart the registry": 6,
    "full disk": 6,
    "operate": 13,
}


class Campaign(ExitStack):
    """`disk` is a small file system to fill. Without one, the workers' file size limit stands in for it."""

    def __init__(self, sink, kafka, postgres, seed, disk=None, environment=None):
        super().__init__()
        self.applied, self.surprises = Counter(), Counter()
        self._kafka, self._postgres, self._disk = kafka, postgres, disk
        self._random = random.Random(seed)
        self._environment = os.environ | (environment or {})
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="driftgate-chaos-")))
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=disk or self._scratch)))
        self._port, self._trap, self.log = free_port(), self._scratch / "trap", self._scratch / "log"
        # Through a pipe, so that a process that cannot write files can still say so.
        self._scribe = self.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=self.enter_context(self.log.open("wb")))
        )
        self._steps, self._operator = [], None

        self.project = project = LiveProject(folder, kafka, PARTITIONS)
        self._topics = {"s": project.topic, "views": kafka.create_topic("views", PARTITIONS)}
        orders = {
            "topic": project.topic,
            "contract": project.write("orders.avsc", order_schema()),
            "consumers": {"finance": {"reads": ["amount"]}},
        }
        views = {
            "topic": self._topics["views"],
            "contract": project.write(
                "views.yml", "{schema_id: v, version: v1, fields: {id: {type: integer}}}"
            ),
            "limits": {"new_columns_per_batch": 3, "new_columns_per_day": VIEW_COLUMNS_A_DAY},
        }
        project.configure(streams={"s": orders, "views": views}, batch={"seconds": 0.3})
        if sink != "duckdb":
            url = postgres.create_database()
            project.configure(
                ledger=url, landing=url if sink == "postgres" else IcebergLanding(folder).setting
            )
        # The batch that begins a table is exempt from the daily cap, so that one is a file.
        project.ask("ingest", "views", project.write("first.json", {"id": 0}))
        self.traffic = Traffic(project, self._topics, seed)
        project.configure(registry={"url": f"http://127.0.0.1:{self._port}"})
        self._registry = self._start("serve", "--port", self._port)
        self._workers = [self._start("run") for _ in range(1 if sink == "duckdb" else 3)]
        self.traffic.start()

    def __enter__(self):
        try:
            for stream in self._topics:
                self.project.wait_for(100, stream)
        except BaseException:
            self.close()
            raise
        return self

    def run(self, count):
        while self.applied.total() < count and not self.surprises["a trap that nothing reached"] > 3:
            self.apply(self._random.choices(list(WEIGHTS), WEIGHTS.values())[0])
            self.traffic.evolution = self.applied.total() * 24 // count

    def apply(self, fault, *arguments):
        if getattr(self, f"_{fault.replace(' ', '_')}")(*arguments) is not False:
            self.applied[fault] += 1
        time.sleep(self._random.random())
        for index, worker in enumerate(self._workers):
            if worker.poll() is not None:
                self.surprises[f"a worker exited with {worker.returncode}"] += (
                    worker.returncode != -signal.SIGKILL
                )
                self._workers[index] = self._start("run")

    def verdict(self):
        self.traffic.finish()
        if self._operator:
            self._operator.wait(300)
        for worker in self._workers:
            worker.terminate()
        for worker in self._workers:
            worker.wait(300)
        self._start("run", "--until-idle").wait(600)
        for hold in self._cents_holds():
            self.project.cli("approve", hold, "--convert", "amount", "--reason", "the end")
        self._start("run", "--until-idle").wait(600)
        self.surprises["tracebacks"] += self.log.read_text().count("Traceback")
        self.surprises["messages not produced"] += self.traffic.undelivered
        return (
            problems(self.project, self._topics, self.traffic.sent, 1 + VIEW_COLUMNS_A_DAY) + self.surprises
        )

    def _start(self, *arguments):
        command = [
            sys.executable,
            "-m",
            "tests.chaos.victim",
            self._trap,
            *arguments,
            "--config",
            self.project.config,
        ]
        log = self._scribe.stdin
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, cwd=ROOT, env=self._environment
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _spring(self, step, signal_):
        """Waits until some process has reached the step, and returns its id."""
        if step is None:
            self._steps = self._steps or self._random.sample(STEPS, len(STEPS))
            step = self._steps.pop()
        self._trap.write_text(f"{step} {signal_.value}")
        deadline = time.monotonic() + 90
        while not (sprung := list(self._scratch.glob("sprung-*"))):
            if time.monotonic() > deadline:
                self._trap.unlink(missing_ok=True)
                self.surprises["a trap that nothing reached"] += 1
                return None
            time.sleep(0.02)
        sprung[0].unlink()
        time.sleep(0.1)
        return int(sprung[0].name.removeprefix("sprung-"))

    def _kill_at_a_step(self, step=None):
        return self._spring(step, signal.SIGKILL) is not None

    def _freeze_at_a_step(self, step=None):
        if pid := self._spring(step, signal.SIGSTOP):
            time.sleep(FREEZE_SECONDS)
            os.kill(pid, signal.SIGCONT)
        return pid is not None

    def _freeze_until_overtaken(self, step):
        """Until the other workers have consumed all that the frozen one can have read."""
        pid = self._spring(step, signal.SIGSTOP)
        time.sleep(1)  # For the producer's last reports.
        sent = list(self.traffic.sent)
        with self.project.services() as services:

            def overtaken():
                at = {name: services.snapshot(services.stream(name)).progress for name in self._topics}
                return all(at[name].positions.get(partition, 0) > offset for name, partition, offset in sent)

            try:
                wait_until(overtaken, "the other workers have caught up")
            finally:
                os.kill(pid, signal.SIGCONT)

    def _kill(self):
        victim = self._random.choice([*self._workers, *filter(None, [self._operator])])
        if victim.poll() is not None:
            return False
        victim.kill()
        victim.wait()
        return True

    def _freeze(self):
        worker = self._random.choice(self._workers)
        worker.send_signal(signal.SIGSTOP)
        time.sleep(FREEZE_SECONDS)
        worker.send_signal(signal.SIGCONT)

    def _restart_the_broker(self):
        self._kafka.stop(kill=self._random.random() < 0.5)
        self._kafka.start()

    def _restart_the_database(self):
        if "ledger" not in self.project.settings:
            return False
        self._postgres.restart(self._random.choice(["fast", "immediate"]))
        return True

    def _restart_the_registry(self):
        self._registry.kill()
        self._registry.wait()
        self._kill()  # A worker that has just started has no schema at hand.
        self._registry = self._start("serve", "--port", self._port)

    def _full_disk(self):
        if self._disk is None:
            for limit in (0, resource.RLIM_INFINITY):
                for worker in self._workers:
                    with suppress(ProcessLookupError):
                        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
                time.sleep(0 if limit else 2)
            return
        with tempfile.TemporaryFile(dir=self._disk, buffering=0) as ballast:
            for _ in range(20):  # What the workers free is taken too.
                with suppress(OSError):
                    while ballast.write(bytes(2**20)):
                        pass
                time.sleep(0.1)
        with suppress(RuntimeError):  # PostgreSQL stops if it cannot write its log.
            self._postgres.start()

    def _operate(self, command=None):
        """Starts the next of approve, revoke and rebuild, which then runs through the faults that follow."""
        if self._operator and self._operator.poll() is None:
            return False
        listed = self.project.cli("holds", "--all", "--format", "json")
        holds = [each for each in json.loads(listed.out or "[]") if "cents" in each["summary"]]
        approved = [each["id"] for each in holds if each["state"] == "approved"]
        commands = {"rebuild": ["rebuild", "s"]}
        if open_holds := [each["id"] for each in holds if each["state"] == "open"]:
            commands["approve"] = ["approve", open_holds[0], "--convert", "amount"]
        elif approved:
            commands["revoke"] = ["revoke", approved[-1]]
        self._operator = self._start(
            *commands[command or self._random.choice(sorted(commands))], "--reason", "chaos"
        )
        return True

    def _cents_holds(self):
        return [each["id"] for each in self.project.holds() if "cents" in each["summary"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sink", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--disk", type=Path, help="an empty file system of about 1 GB, which is filled again and again"
    )
    options, failed = parser.parse_args(), False
    for sink in options.sink:
        with mock.patch.object(tempfile, "tempdir", options.disk and str(options.disk)):
            postgres = Postgres()
        with (
            postgres,
            KafkaBroker() as kafka,
            Campaign(sink, kafka, postgres, options.seed, options.disk) as campaign,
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
        print(f"  problems: {dict(found) or 'none'}", flush=True)
        failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()

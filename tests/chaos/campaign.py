"""A seeded fault campaign: workers land live traffic while everything that they depend on is broken in turn.

    python -m tests.chaos.campaign [--sink duckdb postgres iceberg] [--faults 200] [--seed 1]
        [--disk FOLDER] [--gentle]

The seed fixes the traffic and the order of the faults; the operating system decides the rest.
"""

import argparse
import json
import os
import random
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

from tests.chaos.checker import problems
from tests.chaos.liveness import Liveness
from tests.chaos.network import Network
from tests.chaos.processes import Processes
from tests.chaos.traffic import PARTITIONS, Traffic, order_schema
from tests.support.kafka import KafkaBroker, wait_until
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.sinks import KINDS, IcebergLanding
from tests.support.topics import LiveProject

STEPS = [
    f"{when} {step}"
    for step in ("archive", "stage", "commit", "settle", "publish")
    for when in ("before", "after")
]
VIEW_COLUMNS_A_DAY = 12
# Longer than the workers' session timeout, so that the group goes on without the frozen one.
FREEZE_SECONDS = 3
SESSION = {"session.timeout.ms": 1500, "heartbeat.interval.ms": 200}
# Faults follow one another for this long before the streams must catch up.
OVERLAP_SECONDS = 20
# While a service is silent, these streams must be failing, for a reason that has one of these words.
EXPLANATIONS = {
    "broker": (["s", "views"], ["Kafka"]),
    "registry": (["s"], ["registry"]),
    "ledger": (["s", "views"], ["ledger", "database"]),
    "warehouse": (["s", "views"], ["PostgreSQL", "warehouse"]),
}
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


class Campaign(ExitStack):
    """`disk` is a small file system to fill. Without one, the workers' file size limit stands in for it.

    A `gentle` campaign has fewer and smaller batches, so that several can share a machine.
    """

    def __init__(
        self, sink, kafka, postgres, seed, disk=None, environment=None, gentle=False, call_seconds=3
    ):
        super().__init__()
        self.applied, self.surprises = Counter(), Counter()
        self._kafka, self._postgres, self._disk = kafka, postgres, disk
        self._random = random.Random(seed)
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="driftgate-chaos-")))
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=disk or self._scratch)))
        self._port = free_port()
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
        project.configure(streams={"s": orders, "views": views}, batch={"seconds": 1 if gentle else 0.3})
        if sink != "duckdb":
            url = postgres.create_database()
            project.configure(
                ledger=url, landing=url if sink == "postgres" else IcebergLanding(folder).setting
            )
        # The batch that begins a table is exempt from the daily cap, so that one is a file.
        project.ask("ingest", "views", project.write("first.json", {"id": 0}))
        self.traffic = Traffic(project, self._topics, seed, 1 if gentle else 5)
        self.liveness = Liveness(project, self.traffic)
        project.configure(registry={"url": f"http://127.0.0.1:{self._port}"})
        self.network = self.enter_context(Network(project, postgres, self._port))
        self.network.write_config(kafka=SESSION, timeouts={"call_seconds": call_seconds})
        self._processes = self.enter_context(Processes(self._scratch, environment or {}))
        self._trap, self.log = self._processes.trap, self._processes.log
        self._registry = self._start_registry()
        self._probes = [free_port() for _ in range(1 if sink == "duckdb" else 3)]
        self._workers = [self._start("run", "--metrics-port", port) for port in self._probes]
        self.callback(self.traffic.finish)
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
        while (
            self.applied.total() < count
            and self.surprises["a trap that nothing reached"] + self.liveness.found.total() <= 3
        ):
            self.apply(self._random.choices(list(WEIGHTS), WEIGHTS.values())[0])
            self.traffic.evolution = self.applied.total() * 24 // count

    def apply(self, fault, *arguments):
        if getattr(self, f"_{fault.replace(' ', '_')}")(*arguments) is False:
            return
        self.applied[fault] += 1
        self.liveness.fault_ended()
        time.sleep(self._random.random() / 2)
        self._replace_dead_workers()
        self.liveness.check(overlap=OVERLAP_SECONDS)

    def verdict(self):
        self._replace_dead_workers()
        self.liveness.check()
        self.traffic.finish()
        if self._operator:
            self._operator.join(300)
        for worker in self._workers:
            worker.terminate()
        for worker in self._workers:
            worker.join(30)
            self.surprises["a worker outlived SIGTERM"] += worker.is_alive()
        self._run_until_idle()
        for hold in self._cents_holds():
            self.project.cli("approve", hold, "--convert", "amount", "--reason", "the end")
        self._run_until_idle()
        self.surprises["tracebacks"] += self.log.read_text().count("Traceback")
        self.surprises["messages not produced"] += self.traffic.undelivered
        found = problems(self.project, self._topics, self.traffic.sent, 1 + VIEW_COLUMNS_A_DAY)
        return found + self.surprises + self.liveness.found

    def _start(self, *arguments):
        return self._processes.start(*arguments, "--config", self.network.config)

    def _start_registry(self):
        return self._processes.start("serve", "--port", self._port, "--config", self.project.config)

    def _run_until_idle(self):
        process = self._processes.start("run", "--until-idle", "--config", self.project.config)
        process.join(600)
        self.surprises[f"the last run ended with {process.exitcode}"] += process.exitcode != 0

    def _replace_dead_workers(self):
        for index, worker in enumerate(self._workers):
            if not worker.is_alive():
                self.surprises[f"a worker exited with {worker.exitcode}"] += (
                    worker.exitcode != -signal.SIGKILL
                )
                self._workers[index] = self._start("run", "--metrics-port", self._probes[index])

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
        pid = int(sprung[0].name.removeprefix("sprung-"))
        for worker in self._workers:
            if worker.pid == pid:
                worker.join(10 if signal_ == signal.SIGKILL else 0.1)
        return pid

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
        if not victim.is_alive():
            return False
        victim.kill()
        victim.join()
        return True

    def _freeze(self):
        with _stopped(self._random.choice(self._workers)):
            time.sleep(FREEZE_SECONDS)

    def _silence_a_service(self, service=None):
        """It accepts connections and never answers. Those that it had stay dead afterwards."""
        service = self._once_live(service)
        self.network.proxies[service].silence()
        self._expect_explanation(service)
        self.network.proxies[service].recover()
        self._outlive_dead_connections(service)

    def _freeze_a_service(self, service=None):
        """It gets all that was sent, but late. PostgreSQL has many processes, so its proxy stands in."""
        service = self._once_live(service)
        with ExitStack() as thaw:
            if service in ("broker", "registry"):
                thaw.enter_context(self._kafka.frozen() if service == "broker" else _stopped(self._registry))
            else:
                self.network.proxies[service].pause()
                thaw.callback(self.network.proxies[service].recover)
            self._expect_explanation(service)

    def _black_hole(self, service=None):
        """The open connections fall silent for good, as when a firewall forgets them. New ones work."""
        service = service or self._random.choice(sorted(self.network.proxies))
        self.network.proxies[service].black_hole()
        if service == "registry":
            self.traffic.send_unseen_schema()
        time.sleep(0.5)  # For messages that can only land after the fault.
        self._outlive_dead_connections(service)

    def _once_live(self, service):
        """Chooses a service, once no earlier fault can explain a stream's state."""
        self.liveness.check()
        return service or self._random.choice(sorted(self.network.proxies))

    def _expect_explanation(self, service):
        streams, words = EXPLANATIONS[service]
        if service == "ledger":
            self.liveness.expect_unready(self._probes, words)
            return
        if service == "registry":
            self.traffic.send_unseen_schema()
        self.liveness.expect_failing(streams, words)
        if service == "registry":
            self.liveness.expect_landing("views")

    def _outlive_dead_connections(self, service):
        self.liveness.fault_ended()
        self.liveness.check()
        if service in ("ledger", "warehouse"):  # Or PostgreSQL would run out of connections in the end.
            self.network.proxies[service].cut()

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
        self._registry.join()
        self._kill()  # A worker that has just started has no schema at hand.
        self._registry = self._start_registry()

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
        if self._operator and self._operator.is_alive():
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


@contextmanager
def _stopped(process):
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGCONT)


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

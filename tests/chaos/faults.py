"""The faults that a campaign applies."""

import json
import os
import resource
import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

from tests.support.kafka import wait_until

STEPS = [
    f"{when} {step}"
    for step in ("archive", "stage", "commit", "settle", "publish")
    for when in ("before", "after")
]
# Longer than the workers' session timeout, so that the group goes on without the frozen one.
FREEZE_SECONDS = 3
# While a service is silent, these streams must be failing, for a reason that has one of these words.
EXPLANATIONS = {
    "broker": (["s", "views", "parcels", "events"], ["Kafka"]),
    "registry": (["s"], ["registry"]),
    "ledger": (["s", "views", "parcels", "events"], ["ledger", "database"]),
    "warehouse": (["s", "views", "parcels", "events"], ["PostgreSQL", "warehouse"]),
}


class Faults:
    """Each public method is a fault on the deployment `on`. It returns False if it could not be applied.

    `target` is the step or the service that was chosen last.
    """

    def __init__(self, on, liveness, random):
        self.target = ""
        self._on = on
        self._proxies = on.network.proxies
        self._liveness = liveness
        self._random = random
        self._steps = []

    def kill_at_a_step(self, step=None):
        return self._spring(step, signal.SIGKILL) is not None

    def freeze_at_a_step(self, step=None):
        if pid := self._spring(step, signal.SIGSTOP):
            time.sleep(FREEZE_SECONDS)
            os.kill(pid, signal.SIGCONT)
        return pid is not None

    def freeze_until_overtaken(self, step):
        """Until the other workers have consumed all that the frozen one can have read."""
        pid = self._spring(step, signal.SIGSTOP)
        time.sleep(1)  # For the producer's last reports.
        sent = list(self._on.traffic.sent)
        with self._on.project.services() as services:

            def overtaken():
                at = {name: services.snapshot(services.stream(name)).progress for name in self._on.topics}
                return all(at[name].positions.get(partition, 0) > offset for name, partition, offset in sent)

            try:
                wait_until(overtaken, "the other workers have caught up")
            finally:
                os.kill(pid, signal.SIGCONT)

    def kill(self):
        victim = self._random.choice([*self._on.workers, *filter(None, [self._on.operator])])
        if not victim.is_alive():
            return False
        victim.kill()
        victim.join()
        return True

    def freeze(self):
        with _stopped(self._random.choice(self._on.workers)):
            time.sleep(FREEZE_SECONDS)

    def silence_a_service(self, service=None):
        """It accepts connections and never answers. Those that it had stay dead afterwards."""
        service = self._once_live(service)
        self._proxies[service].silence()
        self._expect_explanation(service)
        self._proxies[service].recover()
        self._outlive_dead_connections(service)

    def freeze_a_service(self, service=None):
        """It gets all that was sent, but late. PostgreSQL has many processes, so its proxy stands in."""
        service = self._once_live(service)
        with ExitStack() as thaw:
            if service in ("broker", "registry"):
                thaw.enter_context(
                    self._on.kafka.frozen() if service == "broker" else _stopped(self._on.registry)
                )
            else:
                self._proxies[service].pause()
                thaw.callback(self._proxies[service].recover)
            self._expect_explanation(service)

    def black_hole(self, service=None):
        """The open connections fall silent for good, as when a firewall forgets them. New ones work."""
        service = self._choose(service)
        self._proxies[service].black_hole()
        if service == "registry":
            self._on.traffic.send_unseen_schema()
        time.sleep(0.5)  # For messages that can only land after the fault.
        self._outlive_dead_connections(service)

    def restart_the_broker(self):
        self._on.kafka.stop(kill=self._random.random() < 0.5)
        self._on.kafka.start()

    def restart_the_database(self):
        if "ledger" not in self._on.project.settings:
            return False
        self._on.postgres.restart(self._random.choice(["fast", "immediate"]))
        return True

    def restart_the_registry(self):
        self._on.registry.kill()
        self._on.registry.join()
        self.kill()  # A worker that has just started has no schema at hand.
        self._on.start_registry()

    def full_disk(self):
        if self._on.disk is None:
            for limit in (0, resource.RLIM_INFINITY):
                for worker in self._on.workers:
                    with suppress(ProcessLookupError):
                        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
                time.sleep(0 if limit else 2)
            return
        with tempfile.TemporaryFile(dir=self._on.disk, buffering=0) as ballast:
            for _ in range(20):  # What the workers free is taken too.
                with suppress(OSError):
                    while ballast.write(bytes(2**20)):
                        pass
                time.sleep(0.1)
        with suppress(RuntimeError):  # PostgreSQL stops if it cannot write its log.
            self._on.postgres.start()

    def operate(self, command=None):
        """Starts a command, such as a rebuild or an erasure, which runs through the faults that follow."""
        if self._on.operator and self._on.operator.is_alive():
            return False
        listed = self._on.project.cli("holds", "--all", "--format", "json")
        holds = [each for each in json.loads(listed.out or "[]") if "cents" in each["summary"]]
        approved = [each["id"] for each in holds if each["state"] == "approved"]
        commands = {"rebuild": ["rebuild", "s"], "rebuild a type": ["rebuild", "events__a"]}
        commands["erase"] = self._on.erase_command()
        for each in json.loads(listed.out or "[]"):
            if "limits.types" in each["summary"] and each["state"] == "open":
                commands["approve types"] = ["approve", each["id"]]
        if open_holds := [each["id"] for each in holds if each["state"] == "open"]:
            commands["approve"] = ["approve", open_holds[0], "--convert", "amount"]
        elif approved:
            commands["revoke"] = ["revoke", approved[-1]]
        self._on.operator = self._on.start(
            *commands[command or self._random.choice(sorted(commands))], "--reason", "chaos"
        )
        return True

    def _spring(self, step, signal_):
        """Waits until some process has reached the step, and returns its id."""
        if step is None:
            self._steps = self._steps or self._random.sample(STEPS, len(STEPS))
            step = self._steps.pop()
        self.target = step
        self._on.trap.write_text(f"{step} {signal_.value}")
        deadline = time.monotonic() + 90
        while not (sprung := list(self._on.scratch.glob("sprung-*"))):
            if time.monotonic() > deadline:
                self._on.trap.unlink(missing_ok=True)
                self._on.surprises["a trap that nothing reached"] += 1
                return None
            time.sleep(0.02)
        sprung[0].unlink()
        pid = int(sprung[0].name.removeprefix("sprung-"))
        for worker in self._on.workers:
            if worker.pid == pid:
                worker.join(10 if signal_ == signal.SIGKILL else 0.1)
        return pid

    def _once_live(self, service):
        """Chooses a service, once no earlier fault can explain a stream's state."""
        self._liveness.check()
        return self._choose(service)

    def _choose(self, service):
        self.target = service or self._random.choice(sorted(self._proxies))
        return self.target

    def _expect_explanation(self, service):
        streams, words = EXPLANATIONS[service]
        if service == "ledger":
            self._liveness.expect_unready(self._on.probes, words)
            return
        if service == "registry":
            self._on.traffic.send_unseen_schema()
        self._liveness.expect_failing(streams, words)
        if service == "registry":
            self._liveness.expect_landing("views")

    def _outlive_dead_connections(self, service):
        self._liveness.fault_ended()
        self._liveness.check()
        if service in ("ledger", "warehouse"):  # Or PostgreSQL would run out of connections in the end.
            self._proxies[service].cut()


@contextmanager
def _stopped(process):
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGCONT)

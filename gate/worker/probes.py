"""A worker's answers to `/healthz` and `/readyz`. They do no I/O, so a silent service cannot delay them."""

from gate.worker.consumer_loop import BatchLoop
from gate.worker.discovery import STARTING, Discovery


class Probes:
    def __init__(self, loop: BatchLoop, discovery: Discovery) -> None:
        self._loop = loop
        self._discovery = discovery

    def why_not_alive(self) -> list[str]:
        return ["The worker's consumer loop is stuck."] if self._loop.supervisor.is_stuck else []

    def why_not_ready(self) -> list[str]:
        heartbeat, streams = self._loop.supervisor.heartbeat, len(self._loop.tasks)
        healths, ledger = heartbeat.healths(), heartbeat.ledger_fault
        reasons = [
            f"{name} is {each.state}: {each.reason}" for name, each in healths.items() if each.state.is_stuck
        ]
        has_started = (
            len(healths) >= streams and heartbeat.has_beaten if streams else self._discovery.patterns
        )
        others = self._discovery.fault, ledger and ledger.reason, not has_started and STARTING
        return reasons or self.why_not_alive() or [each for each in others if each][:1]

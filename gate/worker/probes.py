"""A worker's answers to `/healthz` and `/readyz`. They do no I/O, so a silent service cannot delay them."""

from gate.worker.consumer_loop import BatchLoop

_STARTING = "The worker is starting."


class Probes:
    """`discovery_fault` says why the topics that the config's patterns match are not known."""

    def __init__(self, loop: BatchLoop, *, has_patterns: bool) -> None:
        self.discovery_fault = _STARTING if has_patterns else None
        self._loop = loop
        self._has_patterns = has_patterns

    def why_not_alive(self) -> list[str]:
        return ["The worker's consumer loop is stuck."] if self._loop.is_stuck else []

    def why_not_ready(self) -> list[str]:
        heartbeat, streams = self._loop.heartbeat, len(self._loop.tasks)
        healths, ledger = heartbeat.healths(), heartbeat.ledger_fault
        reasons = [
            f"{name} is {each.state}: {each.reason}" for name, each in healths.items() if each.state.is_stuck
        ]
        is_starting = len(healths) < streams or not (heartbeat.has_beaten if streams else self._has_patterns)
        others = self.discovery_fault, ledger and ledger.reason, is_starting and _STARTING
        return reasons or self.why_not_alive() or [each for each in others if each][:1]

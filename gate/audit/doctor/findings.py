"""What `doctor` finds, and the running of its checks within a deadline."""

import queue
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

from gate.model.fault import Fault
from registry.errors import DriftgateError

# What was tried, and what is wrong with it.
Trial: TypeAlias = tuple[str, Iterable[Fault]]

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


class Finding(NamedTuple):
    service: str
    subject: str
    status: Literal["ok", "warning", "fault"]
    problem: str | None = None
    fix: str | None = None


def faults_of(attempt: Callable[[], object]) -> list[Fault]:
    """Call a function, and return its expected error, if any, as a fault."""
    try:
        attempt()
    except DriftgateError as error:
        return [as_fault(error)]
    return []


def run_all(services: Mapping[str, Iterator[Trial]], seconds: float) -> list[Finding]:
    """Try all services at once. One is given up at its first error, or if a trial takes `seconds`."""
    results = {name: queue.SimpleQueue[Finding | None]() for name in services}
    for name, trials in services.items():
        threading.Thread(target=_run, args=(name, trials, results[name].put), daemon=True).start()
    found: list[Finding] = []
    for name, result in results.items():
        try:
            while finding := result.get(timeout=seconds):
                found.append(finding)
        except queue.Empty:
            silent = f"It has not answered within {seconds:g} seconds."
            found.append(Finding(name, "connection", "fault", silent, "Check its address, and that it runs."))
    return found


def _run(service: str, trials: Iterator[Trial], report: Callable[[Finding | None], None]) -> None:
    try:
        for subject, faults in trials:
            findings = [_finding(service, subject, each) for each in faults]
            for finding in findings or [Finding(service, subject, "ok")]:
                report(finding)
    except Exception as error:
        report(_finding(service, "connection", as_fault(error)))
    report(None)


def _finding(service: str, subject: str, fault: Fault) -> Finding:
    return Finding(service, subject, "warning" if fault.is_warning else "fault", fault.problem, fault.fix)


def as_fault(error: Exception) -> Fault:
    """Split an expected error's message, which ends with its fix. Another error's might quote a secret."""
    text = str(error) if isinstance(error, DriftgateError) else f"It failed with {type(error).__name__}."
    problem, *fix = _SENTENCE_END.split(text, maxsplit=1)
    return Fault(problem, fix[0] if fix else "Check its settings in the config.")

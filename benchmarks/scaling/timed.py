"""The `driftgate` command, which leaves the CPU seconds of each of its steps in `steps.json`."""

import atexit
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

FILE = "steps.json"
STEPS = {
    "Take the messages from the Kafka client": ["gate.worker.consumer_loop:BatchLoop._poll"],
    "Make a table of them": ["gate.worker.poller:to_table"],
    "Decide, validate and decode": [
        "gate.pipeline.router:Router.decode",
        "gate.pipeline.router:Router.route",
    ],
    "The raw archive": ["gate.archive:Archive.write", "gate.archive:Draft.__init__"],
    "The value watch": ["gate.pipeline.value_checks:ValueChecks.check"],
    "DuckDB's append, commit and checkpoint": [
        "gate.sinks.duckdb.sink:DuckDBSink.commit",
        "gate.sinks.duckdb.lease:Lease._let_go",
    ],
    "The ledger": ["gate.pipeline.pipeline:Pipeline.land"],
}

_seconds: defaultdict[str, float] = defaultdict(float)
_thread = threading.local()


def _timed(step: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A step inside another is charged only to itself."""

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        started, inner_before = time.thread_time(), getattr(_thread, "charged", 0)
        try:
            return function(*arguments, **named)
        finally:
            spent = time.thread_time() - started
            _seconds[step] += spent - (getattr(_thread, "charged", 0) - inner_before)
            _thread.charged = inner_before + spent

    return run


if __name__ == "__main__":
    from gate.cli.main import main

    for step, targets in STEPS.items():
        for target in targets:
            module, _, path = target.partition(":")
            owner, _, name = path.rpartition(".")
            setattr(resolve_name(f"{module}:{owner}"), name, _timed(step, resolve_name(target)))
    atexit.register(lambda: Path(FILE).write_text(json.dumps(_seconds)))
    main()

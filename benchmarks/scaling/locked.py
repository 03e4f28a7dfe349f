"""The `driftgate` command, which leaves in `locked.json` how long it held the streams' locks.

It also leaves the CPU time that it spent meanwhile in the threads that held them.
"""

import atexit
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FILE = "locked.json"

if __name__ == "__main__":
    from gate.cli.main import main
    from gate.ledger.database import Ledger

    seconds, locked = {"wall": 0.0, "cpu": 0.0}, Ledger.locked

    @contextmanager
    def timed(ledger: Ledger, name: str, *arguments: Any) -> Iterator[bool]:
        with locked(ledger, name, *arguments) as held:
            wall, cpu = time.perf_counter(), time.thread_time()
            yield held
            if name.startswith("stream "):
                seconds["wall"] += time.perf_counter() - wall
                seconds["cpu"] += time.thread_time() - cpu

    Ledger.locked = timed
    atexit.register(lambda: Path(FILE).write_text(json.dumps(seconds)))
    main()

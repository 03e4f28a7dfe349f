"""The `driftgate` command, which adds its CPU seconds so far to `batches.jsonl` after each batch."""

import json
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

FILE = "batches.jsonl"

_totals = Counter[str]()


def _timed(function: Callable[..., Any], name: str, read: Callable[[], float]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        start = read()
        try:
            return function(*arguments)
        finally:
            _totals[name] += read() - start

    return timed


if __name__ == "__main__":
    from gate.cli.main import main
    from gate.ledger import entries
    from gate.model.messages import Batch
    from gate.pipeline.pipeline import Pipeline
    from gate.pipeline.value_checks import ValueChecks

    for owner, name in ((ValueChecks, "check"), (entries, "stage"), (entries, "settle")):
        setattr(owner, name, _timed(getattr(owner, name), "watch", time.thread_time))
    land = _timed(Pipeline.land, "pipeline", time.process_time)

    def logged(pipeline: Pipeline, batch: Batch) -> None:
        land(pipeline, batch)
        _totals.update(batches=1, records=len(batch.messages))
        with Path(FILE).open("a") as file:
            print(json.dumps({**_totals, "worker": time.process_time()}), file=file)

    Pipeline.land = logged
    main()

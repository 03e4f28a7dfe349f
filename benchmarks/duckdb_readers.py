"""How often can another program open the DuckDB file while the gate lands one message a second?

python -m benchmarks.duckdb_readers [--seconds 30]
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from pathlib import Path

import duckdb

from gate.actions.apply import apply_once
from gate.config.load import load_config
from gate.model.messages import Batch, message_table
from gate.services import Services


def try_to_open(path: Path, seconds: float) -> tuple[int, int]:
    """Open the file at random moments, as DuckDB's CLI does. Return the successes and the tries."""
    moments, end, outcomes = random.Random(1), time.monotonic() + seconds, []
    with duckdb.connect() as connection:
        while time.monotonic() < end:
            time.sleep(moments.uniform(0.05, 0.15))
            try:
                connection.execute(f"ATTACH '{path}' AS warehouse; DETACH warehouse")
                outcomes.append(True)
            except duckdb.IOException:
                outcomes.append(False)
    return sum(outcomes), len(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=30)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
        config = Path(folder, "driftgate.yml")
        config.write_text("streams: {s: {}}")
        with Services(load_config(config)) as services:
            apply_once(services, services.stream("s"))
            pipeline = services.pipeline(services.stream("s"))

            def land(offset: int) -> None:
                messages = message_table(
                    1, value=[b'{"n": 1}'], partition=[0], offset=[offset], timestamp=[0]
                )
                pipeline.land(Batch(messages, {0: offset}, {0: offset + 1}, "topic"))

            land(0)
            analyst, offset = pool.apply_async(try_to_open, (Path(folder, "warehouse.duckdb"), seconds)), 0
            while not analyst.ready():
                time.sleep(1 - time.monotonic() % 1)
                land(offset := offset + 1)
        opened, tries = analyst.get()
    print(f"opened in {opened} of {tries} tries ({opened / tries:.0%}), beside {offset} commits")


if __name__ == "__main__":
    main()

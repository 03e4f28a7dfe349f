"""Starts `driftgate run --until-idle` again and again, with five streams over SASL. Each must end by itself.

python -m tests.chaos.starts [--starts 300] [--at-once 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Producer

from tests.support.kafka import PATIENCE, KafkaBroker
from tests.support.topics import LiveProject

STREAMS = 5
SECONDS = 60


def start_often(folder, kafka, count):
    """Returns each start's seconds, and what went wrong. Every start has a new message in each stream."""
    live, seconds, found = LiveProject(folder, kafka), [], Counter()
    streams = live.add_topics("t", STREAMS)
    live.configure(streams=streams, kafka=kafka.sasl_settings(), batch={})
    producer = Producer(kafka.settings(**{"enable.idempotence": True}))
    for number in range(count):
        for stream in streams.values():
            producer.produce(stream["topic"], b'{"n": %d}' % number)
        producer.flush(PATIENCE)
        began, process = time.monotonic(), live.start("run", "--until-idle")
        try:
            found[f"exited with {process.wait(SECONDS)}"] += bool(process.returncode)
        except subprocess.TimeoutExpired:
            found[f"still ran after {SECONDS} seconds"] += 1
            process.kill()
            process.wait()
        seconds.append(time.monotonic() - began)
        with live.services() as services:
            landed = [services.snapshot(services.stream(name)).progress.landed for name in streams]
        found["ended with messages left"] += landed != [number + 1] * STREAMS
    found["wrong rows"] += sum(live.column("n", name) != [*range(count)] for name in streams)
    # The worker would mend a stall by itself, but there should be none to mend.
    found["stalls"] += live.output.count("Starting a new consumer")
    if +found:
        print(live.output, file=sys.stderr)
    return seconds, +found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--starts", type=int, default=300)
    parser.add_argument("--at-once", type=int, default=3, help="projects that run side by side")
    options = parser.parse_args()
    counts = filter(
        None, (len(range(first, options.starts, options.at_once)) for first in range(options.at_once))
    )
    with (
        KafkaBroker() as kafka,
        tempfile.TemporaryDirectory() as root,
        ThreadPoolExecutor(options.at_once) as pool,
    ):
        # Compile once for all starts, even where Python is told to keep no bytecode.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{root}/bytecode")
        subprocess.run([sys.executable, "-c", "import gate.cli.main, gate.worker.app"], check=True)
        results = list(
            pool.map(lambda count: start_often(Path(tempfile.mkdtemp(dir=root)), kafka, count), counts)
        )
    seconds = sorted(each for own, _ in results for each in own)
    found = sum((own for _, own in results), Counter())
    print(f"{len(seconds)} starts: median {seconds[len(seconds) // 2]:.1f} s, slowest {seconds[-1]:.1f} s")
    print(f"  problems: {dict(found) or 'none'}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()

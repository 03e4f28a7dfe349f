"""Fuzzes one target in this process, under caps on time and memory.

    python -m tests.fuzz.run avro 0 100000

Each case is seeded by its number, so `avro 17 18` repeats case 17. Failures go to stdout, one a line.
"""

import argparse
import faulthandler
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import pytest

from tests.fuzz.finds import FINDS
from tests.fuzz.targets import TARGETS

CASE_CPU_SECONDS = 20
RESERVED_BYTES = 2500 * 2**20  # Arrow reserves far more than it touches
PEAK_KILOBYTES = 500 * 2**10


def peak_kilobytes():
    """`getrusage` would count what the parent process held."""
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=[*TARGETS, "finds"])
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (RESERVED_BYTES, RESERVED_BYTES))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(options.first, options.end):
            print(f"\rcase {number} ", end="", file=sys.stderr, flush=True)
            signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS)  # fatal, so it also ends native code
            try:
                if options.target == "finds":
                    FINDS[number](Path(folder) / "file")
                else:
                    TARGETS[options.target](Random(number), Path(folder))
            except (Exception, pytest.fail.Exception) as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"{number} {Path(place.filename).name}:{place.lineno} {error!r:.150}", flush=True)
                failures += 1
            if peak_kilobytes() > PEAK_KILOBYTES:
                sys.exit(f"took {peak_kilobytes() >> 10} MiB")
    print(f"{options.end - options.first} cases, {failures} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

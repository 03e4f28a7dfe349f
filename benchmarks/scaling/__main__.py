"""Measures the gate alone as its work grows or turns hard, and prints a Markdown table."""

import argparse
import sys
import time

from benchmarks.landing import results
from benchmarks.landing.processes import Failure
from benchmarks.landing.report import table
from benchmarks.landing.stage import Stage
from benchmarks.scaling import growth, hard, live, profile
from benchmarks.scaling.rig import Rig

CASES = {
    case.__name__: case
    for case in (
        *(growth.messages, growth.columns, growth.streams, growth.versions),
        *(hard.corrupt, hard.hold, hard.keys, hard.nested, hard.watch),
        *(live.latency, live.idle, live.workers),
        *(profile.steps, profile.lock),
    )
}
_VERDICTS = {True: ": met", False: ": **not met**", None: ""}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of messages")
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many, where a case can")
    options = parser.parse_args()
    if options.scale <= 0 or options.runs < 1:
        parser.error("--scale and --runs must be above zero.")
    failed = False
    print(f"Machine: {results.machine()}. Commit: {results.commit()}. Scale: {options.scale:g}.\n")
    print(table(("Case", "Measure", "Result", "Target"), []), flush=True)
    with Stage() as stage:
        rig = Rig(stage, options.scale, options.runs)
        for name in options.cases:
            started = time.perf_counter()
            try:
                for line in CASES[name](rig):
                    print(
                        f"| {name} | {line.what} | {line.figure} | {line.target}{_VERDICTS[line.met]} |",
                        flush=True,
                    )
            except Failure as failure:
                failed = True
                print(f"| {name} | | failed: {str(failure).splitlines()[0].rstrip(':')} | |", flush=True)
                print(failure, file=sys.stderr)
            print(f"{name} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

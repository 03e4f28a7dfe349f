"""Lands the same topics with the gate and its peers, checks their rows, and compares their costs."""

import argparse
import sys
from pathlib import Path

from benchmarks.landing import connect, report, results
from benchmarks.landing.lineup import CONTESTANTS, WORKLOADS
from benchmarks.landing.processes import Failure
from benchmarks.landing.race import PEERS_PYTHON, Course
from benchmarks.landing.results import TINY, Entry
from benchmarks.landing.stage import Stage

# However small its share, a contestant reads this many, or else the whole topic.
_LEAST_READ = 10 * TINY


def main() -> int:
    options, pairs = _parse()
    entries = {(key, name): _new_entry(name, options) for key, name in pairs}
    formats = {WORKLOADS[key].format for key, _ in pairs}
    with Stage() as stage:
        tiny, full = Course(stage, TINY, formats), Course(stage, options.messages, formats)
        # Round by round, so that a slow spell of the machine is shared out.
        for number in range(1, options.runs + 1):
            for (key, name), entry in entries.items():
                if entry.failure:
                    continue
                try:
                    entry.startups.append(tiny.run(WORKLOADS[key], name, TINY))
                    entry.runs.append(cost := full.run(WORKLOADS[key], name, entry.read))
                    outcome = f"{entry.read:,} rows are right, {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU"
                except Failure as failure:
                    outcome = entry.failure = str(failure)
                print(f"Run {number}, {key}, {name}: {outcome}", file=sys.stderr)
                results.save(options.results, key, name, entry)
    print(report.markdown(results.load(options.results)))
    return int(any(entry.failure for entry in entries.values()))


def _new_entry(name: str, options: argparse.Namespace) -> Entry:
    share = 1 if options.whole else CONTESTANTS[name].share
    read = min(options.messages, max(_LEAST_READ, round(options.messages * share)))
    return Entry(options.messages, read, results.machine(), results.commit(), runs=[], startups=[])


def _parse() -> tuple[argparse.Namespace, list[tuple[str, str]]]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.landing", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contestants", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--messages", type=int, default=500_000, help="in each topic (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="of each contestant (default: %(default)s)")
    parser.add_argument("--whole", action="store_true", help="make the slow peers read the whole topic too")
    parser.add_argument("--results", type=Path, default=results.DEFAULT_FILE, help="the file to merge into")
    options = parser.parse_args()
    pairs = [
        (key, name)
        for key in options.workloads
        for name in WORKLOADS[key].contestants
        if name in options.contestants
    ]
    if not pairs:
        parser.error("None of these contestants runs these workloads.")
    if options.messages <= TINY or options.runs < 1:
        parser.error(f"It takes more than {TINY} messages, and at least one run.")
    for _, name in pairs:
        if (CONTESTANTS[name].in_peers_environment and not PEERS_PYTHON.exists()) or (
            name == "connect" and not connect.BUILT.exists()
        ):
            parser.error(f"{CONTESTANTS[name].title} is not installed. Run `make bench-setup` first.")
    return options, pairs


if __name__ == "__main__":
    sys.exit(main())

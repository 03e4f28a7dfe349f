"""Measures the value watch on real tables: faults caught, and false alarms. `rule.py` has the rules.

Exits 1 if under 90% of the visible faults of some kind are caught, or under 90% of all shifts side by side,
or there is a false alarm in 1,000 column-batches. With --cost it times the watch instead, and exits 1 if that
takes 10% of a worker's CPU in any case.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks.watch import data, rule
from benchmarks.watch.accuracy import Method, Results, Trial, measure


def _rate(trials: Sequence[Trial], name: str = "is_caught") -> float:
    return sum(getattr(each, name) for each in trials) / len(trials) if trials else 1.0


def _cell(trials: Sequence[Trial], name: str = "is_caught") -> str:
    return f"{_rate(trials, name):.1%} of {len(trials):,}" if trials else ""


def _report_faults(results: Results, *, with_peer: bool, verbose: bool) -> bool:
    groups = defaultdict[str, list[Trial]](list)
    for trial in sorted(results.trials, key=lambda each: each.fault.kind):
        groups[f"**{trial.fault.kind}**"].append(trial)
        size = f", batches of {trial.size:,}" if trial.fault.kind == "side by side" else ""
        groups[trial.fault.name + size].append(trial)
    print(
        "| Fault | Visible | Others | All | Right columns and source | The peer, of all |\n"
        + "|---" * 6
        + "|"
    )
    for title, trials in groups.items():
        visible, others = ([each for each in trials if each.is_visible == wanted] for wanted in (True, False))
        precise = f"{_rate([each for each in trials if each.is_caught], 'is_precise'):.0%}"
        peer = f"{_rate(trials, 'peer_caught'):.0%}" if with_peer else ""
        print(f"| {title} | {_cell(visible)} | {_cell(others)} | {_rate(trials):.0%} | {precise} | {peer} |")
        if verbose and not title.startswith("*"):
            counted = trials if trials[0].fault.kind == "side by side" else visible
            print("    missed:", dict(Counter(each.fault.column for each in counted if not each.is_caught)))
            print(
                "    imprecise:",
                dict(Counter(each.fault.column for each in trials if each.is_caught and not each.is_precise)),
            )

    judged = (
        [each for each in trials if each.is_visible or each.fault.kind == "side by side"]
        for title, trials in groups.items()
        if title.startswith("*")
    )
    return all(_rate(trials) >= rule.LEAST_CAUGHT for trials in judged)


def _report_alarms(results: Results, *, with_peer: bool, verbose: bool) -> bool:
    print(
        "\n| Untouched | Column-batches | False alarms | In 1,000 | The peer's, in 1,000 |\n"
        + "|---" * 5
        + "|"
    )
    alarms = Counter(each.table for each in results.false_alarms)
    counters = results.column_batches, alarms, results.peer_false_alarms
    rows = {name: [each[name] for each in counters] for name in results.column_batches}
    rows["All"] = [each.total() for each in counters]
    for name, (total, ours, theirs) in rows.items():
        peer = f"{theirs / total * 1000:.0f}" if with_peer else ""
        print(f"| {name} | {total:,} | {ours} | {ours / total * 1000:.2f} | {peer} |")
    by_check = Counter(each.drift.check for each in results.false_alarms).most_common()
    print(", ".join(f"{count} {check}" for check, count in by_check))
    for table, size, number, each in results.false_alarms if verbose else ():
        where = each.evidence.source.words if each.evidence.source else each.cause
        what = f"{each.check} {each.path}: {each.before[:50]} -> {each.after} ({where})"
        print(f"  {table}, batch {number} of {size}: {what}")
    total, ours, _ = rows["All"]
    return ours / total < rule.MOST_FALSE and total >= rule.FEWEST_COLUMN_BATCHES


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--part", choices=rule.PARTS, default="reporting")
    usual = [each for each in data.TABLES if each not in data.UNSEEN]
    parser.add_argument("--tables", nargs="+", choices=data.TABLES, default=usual)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 2000, 10_000], help="of the batches")
    parser.add_argument("--starts", type=int, default=8, help="of each fault, in each table and size")
    parser.add_argument("--kinds", nargs="+", default=(), help="of fault; default: all")
    parser.add_argument("--by-region", action="store_true", help="partition by airport, store or precinct")
    parser.add_argument("--steady", action="store_true", help="judge batches as if one came each second")
    parser.add_argument("--inside", action="store_true", help="begin each fault inside a batch")
    parser.add_argument("--no-peer", action="store_true", help="leave out the statistical tests")
    parser.add_argument("--verbose", action="store_true", help="list the misses and the false alarms")
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    if options.cost:
        from benchmarks.watch.cost import cost

        return int(not cost())
    results = Results()
    method = Method(options.starts, options.kinds, not options.no_peer, options.steady, options.inside)
    for name in options.tables:
        table = data.load(name, options.part, by_region=options.by_region)
        for size in options.sizes:
            measure(name, table, size, method, results)
    reports = (_report_faults, _report_alarms)
    verdicts = [each(results, with_peer=not options.no_peer, verbose=options.verbose) for each in reports]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())

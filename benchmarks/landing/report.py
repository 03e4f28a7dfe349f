"""Prints saved results as Markdown, and draws their chart."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.landing import chart
from benchmarks.landing.changes import CHANGE_SHARE
from benchmarks.landing.lineup import CONTESTANTS, WORKLOADS
from benchmarks.landing.results import DEFAULT_FILE, Entry, Results, load

_TOO_SHORT = "too short"
_FIGURES = (
    "Workload",
    "Contestant",
    "Messages",
    "Messages a second",
    "CPU µs a message",
    "Server's CPU µs",
    "Peak MB",
    "Start-up s (wall / CPU)",
)
_TARGETS = ("Workload", "Against", "Per CPU second", "with start-up", "Per second", "with start-up", "Target")
_MULTIPLES = ("Workload", "Against", "CPU a message", "with start-up", "Target")
_RATES = ("Workload", "Changes a second", "with start-up", "Target")


def markdown(results: Results) -> str:
    entries = [entry for each in results.values() for entry in each.values()]
    runs = _listed(len(each.runs) for each in entries if not each.failure)
    setting = (
        f"Median (lowest to highest) of {runs} runs,"
        f" without start-up. Machine: {_listed(each.machine for each in entries)}."
        f" Commit: {_listed(each.commit for each in entries)}."
    )
    parts = [
        table(_FIGURES, _figures(results)),
        setting,
        *_waits(results),
        "The gate's messages, as a multiple of each peer's:",
        table(_TARGETS, _targets(results)),
    ]
    if rates := list(_rates(results)):
        parts += ["The gate's changes, without their tombstones:", table(_RATES, rates)]
    if multiples := list(_multiples(results)):
        parts += ["The gate's CPU time, as a multiple of its own elsewhere:", table(_MULTIPLES, multiples)]
    return "\n\n".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figures(results: Results) -> Iterator[list[str]]:
    for key, workload in WORKLOADS.items():
        for name in workload.contestants:
            if entry := results.get(key, {}).get(name):
                yield [workload.title, CONTESTANTS[name].title, f"{entry.read:,}", *_cells(entry)]


def _cells(entry: Entry) -> list[str]:
    if entry.failure:
        return [f"failed: {entry.failure.splitlines()[0].rstrip(':')}", "", "", "", ""]
    server = [each * 1e6 for each in entry.per_message("server_cpu")]
    return [
        _spread([1 / each if each > 0 else 0 for each in entry.per_message("wall")], ",.0f"),
        _spread([each * 1e6 for each in entry.per_message("cpu")], ".1f"),
        _spread(server, ".1f") if any(server) else "",
        _spread([each.peak_mb for each in entry.runs], ",.0f"),
        f"{entry.startup('wall'):.1f} / {entry.startup('cpu') + entry.compiling:.1f}",
    ]


def _spread(values: list[float], style: str) -> str:
    if min(values) <= 0:
        return _TOO_SHORT
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def _waits(results: Results) -> Iterator[str]:
    waits = [run.waiting for each in results.values() for entry in each.values() for run in entry.runs]
    if any(waits):
        yield (
            f"Kafka Connect's wall time leaves out the time that it sat idle, up to {max(waits):.1f} s a run."
            " The CPU time of its JVM's compiler counts as start-up."
        )


def _targets(results: Results) -> Iterator[list[str]]:
    for key, workload in WORKLOADS.items():
        gate = results.get(key, {}).get("gate")
        for name, targets in workload.targets.items():
            peer, title = results.get(key, {}).get(name), CONTESTANTS[name].title
            if not gate or not peer or gate.failure or peer.failure:
                yield [workload.title, title, "", "", "", "", "not measured"]
            elif (gate.messages, gate.machine) != (peer.messages, peer.machine):
                yield [workload.title, title, "", "", "", "", "measured on another topic or machine"]
            else:
                yield [workload.title, title, *_compared(gate, peer, targets, "cpu")]
                if workload.sink == "postgres":
                    cells = _compared(gate, peer, targets, "cpu", "server_cpu")
                    yield [workload.title, f"{title}, counting the server", *cells]


def _rates(results: Results) -> Iterator[list[str]]:
    for key, workload in WORKLOADS.items():
        gate = results.get(key, {}).get("gate")
        if workload.rate and gate and not gate.failure and min(seconds := gate.per_message("wall")) > 0:
            rates = CHANGE_SHARE / median(seconds), CHANGE_SHARE * gate.messages / gate.whole("wall")
            cells = (f"{each:,.0f}" for each in rates)
            yield [workload.title, *cells, f"{workload.rate:,}: {verdict(workload.rate, *rates)}"]


def _multiples(results: Results) -> Iterator[list[str]]:
    for key, workload in WORKLOADS.items():
        other, most = workload.near or ("", 0)
        gate, base = (results.get(each, {}).get("gate") for each in (key, other))
        if gate and base and not (gate.failure or base.failure) and gate.messages == base.messages:
            found = ratios(base, gate, "cpu")
            cells = (f"{each:.2f}" if each else _TOO_SHORT for each in found)
            met = verdict(-most, *(each and -each for each in found))
            yield [workload.title, WORKLOADS[other].title, *cells, f"at most {most:g}: {met}"]


def _compared(gate: Entry, peer: Entry, targets: Sequence[float], *cpu_kinds: str) -> list[str]:
    cpu, wall = ratios(gate, peer, *cpu_kinds), ratios(gate, peer, "wall")
    cells = [f"{each:.2f}" if each else _TOO_SHORT for each in (*cpu, *wall)]
    return [*cells, "; ".join(f"{each:g}: {verdict(each, *cpu)}" for each in targets) or "none"]


def ratios(gate: Entry, peer: Entry, *kinds: str) -> tuple[float | None, float | None]:
    """Without start-up, and with it."""
    ours, theirs = gate.per_message(*kinds), peer.per_message(*kinds)
    if min(*ours, *theirs) <= 0:
        return None, None
    return median(theirs) / median(ours), peer.whole(*kinds) / gate.whole(*kinds)


def verdict(target: float, without_startup: float | None, with_startup: float | None) -> str:
    if without_startup is None or with_startup is None:
        return _TOO_SHORT
    if without_startup < target:
        return "**not met**" if with_startup < target else "met only with start-up"
    return "met" if with_startup >= target else "met only without start-up"


def _listed(values: Iterable[object]) -> str:
    return " or ".join(sorted(set(map(str, values))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=DEFAULT_FILE)
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()
    if not (results := load(options.results)):
        parser.error(f"{options.results} has no results. Run `make bench` first.")
    print(markdown(results))
    if options.chart:
        options.chart.write_text(chart.svg(results))


if __name__ == "__main__":
    main()

"""Feeds each table to the watch untouched, and with each fault from several batches on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.watch import peer
from benchmarks.watch.faults import Fault, faults_of, spoiled
from benchmarks.watch.rule import PATIENCE, PLOTTED, WARM_UP, is_visible
from gate.model.value_drift import Drift
from gate.pipeline.value_pacing import Flow
from tests.support.watched import Watched


class Method(NamedTuple):
    """The options of a run.

    Each fault is tried from `starts` evenly spread batches. Empty `kinds` means all kinds. A fault begins at
    a batch's first record, or at a random one with `begins_inside`.
    """

    starts: int
    kinds: Collection[str]
    with_peer: bool
    is_steady: bool
    begins_inside: bool


class Trial(NamedTuple):
    """One fault from one batch on. It is `precise` if no other column was named, and the source was."""

    table: str
    size: int
    fault: Fault
    is_visible: bool
    is_caught: bool
    is_precise: bool
    peer_caught: bool


class FalseAlarm(NamedTuple):
    table: str
    size: int
    batch: int
    drift: Drift


@dataclass
class Results:
    """The counts are by table."""

    column_batches: Counter[str] = field(default_factory=Counter)
    false_alarms: list[FalseAlarm] = field(default_factory=list)
    peer_false_alarms: Counter[str] = field(default_factory=Counter)
    trials: list[Trial] = field(default_factory=list)


@dataclass(frozen=True)
class Steady:
    """A watch that gets a batch each second, and so judges small batches together, as a worker's does."""

    watched: Watched
    flow: Flow
    drifts: tuple[Drift, ...] = ()

    def after(self, rows: pa.Table, now: float) -> "Steady":
        flow, due = self.flow.after(rows, {}, self.flow.next or (0, 0), len(rows), self.flow.at + 1)
        if due is None:
            return Steady(self.watched, flow)
        watched = self.watched.after(due, now)
        return Steady(watched, flow, watched.drifts)


def measure(name: str, table: pa.Table, size: int, method: Method, results: Results) -> None:
    batches = [table.slice(start, size) for start in range(0, len(table) - size + 1, size)]
    columns = [each for each in table.column_names if not each.startswith("_")]
    first = Watched.of(table)
    watches: list[Watched | Steady] = [
        Steady(first, Flow(first.watch.checks.window_records)) if method.is_steady else first
    ]
    for number, batch in enumerate(batches):
        watches.append(watches[-1].after(batch, _time(batch)))
        results.false_alarms += [FalseAlarm(name, size, number, each) for each in watches[-1].drifts]
        if number:
            results.column_batches[name] += len(columns)
        if number and method.with_peer:
            results.peer_false_alarms[name] += sum(
                peer.differs(batches[number - 1][each], batch[each]) for each in columns
            )
    if (last := len(batches) - PATIENCE) >= WARM_UP:
        faults = [
            each for each in faults_of(table.slice(0, 5000)) if not method.kinds or each.kind in method.kinds
        ]
        for start in np.unique(np.linspace(WARM_UP, last, method.starts).astype(int)).tolist():
            results.trials += _trials(name, batches, watches, start, faults, method)


def _time(batch: pa.Table) -> float:
    return float(batch["_timestamp"][-1].value / 1e6)


def _trials(
    name: str,
    batches: Sequence[pa.Table],
    watches: Sequence[Watched | Steady],
    start: int,
    faults: list[Fault],
    method: Method,
) -> Iterator[Trial]:
    anyway = {
        (each.path, each.check)
        for watch in watches[start + 1 : start + 1 + PATIENCE]
        for each in watch.drifts
    }
    plots, random = defaultdict[object, list[float]](list), np.random.default_rng(start)
    for fault in faults:
        if fault.plot not in plots:
            plots[fault.plot] += map(fault.plot, batches[max(0, start - PLOTTED) : start])
        faulty = [spoiled(each, fault) for each in batches[start : start + PATIENCE]]
        is_seen = is_visible(plots[fault.plot], [*map(fault.plot, faulty)])
        if method.begins_inside:
            row = random.integers(len(faulty[0]))
            faulty[0] = pa.concat_tables([batches[start].slice(0, row), faulty[0].slice(row)])
        watch, found = watches[start], []
        for batch in faulty:
            watch = watch.after(batch, _time(batch))
            found += [each for each in watch.drifts if (each.path, each.check) not in anyway]
        own = [each for each in found if each.path == fault.column and each.check in fault.checks]
        changed = fault.spoil(faulty[0].slice(0, 1)).keys()
        sources = {each.evidence.source.by if each.evidence.source else None for each in own}
        yield Trial(
            name,
            len(batches[0]),
            fault,
            is_seen,
            bool(own),
            all(each.path in changed for each in found) and sources == {fault.limited_to},
            method.with_peer
            and any(peer.differs(batches[start - 1][fault.column], each[fault.column]) for each in faulty),
        )

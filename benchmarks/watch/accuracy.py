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
from tests.support.watched import Watched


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


def measure(
    name: str,
    table: pa.Table,
    size: int,
    starts: int,
    kinds: Collection[str],
    with_peer: bool,
    results: Results,
) -> None:
    """Each fault begins at so many `starts`, which are spread evenly."""
    batches = [table.slice(start, size) for start in range(0, len(table) - size + 1, size)]
    columns = [each for each in table.column_names if not each.startswith("_")]
    watches = [Watched.of(table)]
    for number, batch in enumerate(batches):
        watches.append(watches[-1].after(batch, _time(batch)))
        results.false_alarms += [FalseAlarm(name, size, number, each) for each in watches[-1].drifts]
        if number:
            results.column_batches[name] += len(columns)
        if number and with_peer:
            results.peer_false_alarms[name] += sum(
                peer.differs(batches[number - 1][each], batch[each]) for each in columns
            )
    if (last := len(batches) - PATIENCE) >= WARM_UP:
        faults = [each for each in faults_of(table.slice(0, 5000)) if not kinds or each.kind in kinds]
        for start in np.unique(np.linspace(WARM_UP, last, starts).astype(int)).tolist():
            results.trials += _trials(name, batches, watches, start, faults, with_peer)


def _time(batch: pa.Table) -> float:
    return float(batch["_timestamp"][-1].value / 1e6)


def _trials(
    name: str,
    batches: Sequence[pa.Table],
    watches: Sequence[Watched],
    start: int,
    faults: list[Fault],
    with_peer: bool,
) -> Iterator[Trial]:
    anyway = {
        (each.path, each.check)
        for watch in watches[start + 1 : start + 1 + PATIENCE]
        for each in watch.drifts
    }
    plots = defaultdict[object, list[float]](list)
    for fault in faults:
        if fault.plot not in plots:
            plots[fault.plot] += map(fault.plot, batches[max(0, start - PLOTTED) : start])
        faulty = [spoiled(each, fault) for each in batches[start : start + PATIENCE]]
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
            is_visible(plots[fault.plot], [*map(fault.plot, faulty)]),
            bool(own),
            all(each.path in changed for each in found) and sources == {fault.limited_to},
            with_peer
            and any(peer.differs(batches[start - 1][fault.column], each[fault.column]) for each in faulty),
        )

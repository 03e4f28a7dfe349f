"""Reads tables at a moment when the gate's own DDL cannot be mistaken for drift."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gate.audit.findings import Finding, differences
from gate.audit.reader import Reading
from gate.audit.target import Target
from gate.audit.targets import Targets
from gate.model.live_table import LiveTable
from gate.sinks.inspection import Inspector
from registry.errors import DriftgateError, UnavailableError

_ATTEMPTS = 5


class Observation(NamedTuple):
    target: Target
    reading: Reading | DriftgateError


def observe(targets: Targets, wanted: Sequence[Target], *, fresh: bool = False) -> list[Observation]:
    by_database: defaultdict[Inspector, list[Target]] = defaultdict(list)
    for target in wanted:
        by_database[target.database].append(target)
    found = []
    for database, group in by_database.items():
        readings = targets.reader.read(database, {each.table: each.version for each in group}, fresh=fresh)
        found += [_confirmed(targets, Observation(each, readings[each.table])) for each in group]
    return found


def read_table(targets: Targets, target: Target) -> LiveTable:
    """Read a table without the cache. Raise if it does not exist."""
    reading = _read_afresh(targets, target)
    if isinstance(reading, DriftgateError):
        raise reading
    if reading.table is None:
        raise target.missing()
    return reading.table


def violations(target: Target, live: LiveTable | None) -> list[Finding]:
    """Compare a table with its contract, if there is one. A table that is gone has lost every column."""
    live = live or LiveTable(target.database.engine, ())
    expected = target.expected(live)
    return differences(expected, live.columns, target.known_paths) if expected else []


def _read_afresh(targets: Targets, target: Target) -> Reading | DriftgateError:
    return targets.reader.read(target.database, {target.table: target.version}, fresh=True)[target.table]


def _confirmed(targets: Targets, seen: Observation) -> Observation:
    """Reread a differing table until the ledger stands still, since the sink commits before the ledger."""
    target, reading = seen
    if not target.by_shape or isinstance(reading, DriftgateError) or not violations(target, reading.table):
        return seen
    try:
        target = targets.settled(target)
        for _ in range(_ATTEMPTS):
            reading = _read_afresh(targets, target)
            if (latest := targets.settled(target)) is target:
                return Observation(target, reading)
            target = latest
    except UnavailableError as error:
        return Observation(target, error)
    return Observation(target, UnavailableError(f"The gate keeps altering {target.table}. Try again."))

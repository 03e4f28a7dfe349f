"""Compares tables with their contracts. It reports drift, and never reverts it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from gate.audit import events
from gate.audit.coverage import coverage_gaps, not_compared
from gate.audit.findings import Finding, status
from gate.audit.read_tables import Observation, observe, violations
from gate.audit.reader import Reading
from gate.audit.target import Target
from gate.audit.targets import Targets
from gate.ledger import audit_state
from gate.ledger.audit_state import StoredAuditState
from gate.model.live_table import LiveTable, columns_json
from gate.services import Services
from registry.errors import DriftgateError, InputError, UnavailableError

log = logging.getLogger("driftgate")

CACHE_STALE = "CACHE_STALE"


@dataclass(frozen=True)
class Verified:
    target: Target
    table: LiveTable
    reading: Reading
    findings: list[Finding]

    def to_json(self) -> dict[str, Any]:
        target, expected = self.target, self.target.expected(self.table)
        gaps = coverage_gaps(expected, self.table)
        return {
            "database": target.location,
            "table": str(target.table),
            "stream": target.stream and target.stream.name,
            "contract_version": target.contract and target.contract.schema.label,
            "status": status(self.findings, target.rules, not gaps).value,
            "coverage_complete": not gaps,
            "gaps": gaps,
            "not_compared": not_compared(expected, self.table) if expected else [],
            "unmatched_reads": target.unmatched_reads(self.table),
            "read_at": iso_time(self.reading.at),
            "warnings": [CACHE_STALE] if self.reading.stale else [],
            "findings": [each.to_json(target.rules) | {"table": str(target.table)} for each in self.findings],
            "columns": columns_json(self.table),
        }


def verify(
    targets: Targets, wanted: Sequence[Target], *, allow_stale: bool = False
) -> list[Verified | DriftgateError]:
    services = targets.services
    for target in wanted:
        if target.contract is None and not target.by_shape:
            advice = "Give one with --contract FILE."
            raise InputError(f"There is no contract to compare {target.table} with. {advice}")
    observations = observe(targets, wanted)
    # A check without a config creates no ledger, unless `allow_stale` will need its readings later.
    if services.has_ledger or services.config.streams or services.config.live.tables or allow_stale:
        try:
            stored = _store_readings(services, observations, logs=False)
        except UnavailableError as error:
            log.warning("%s", error)
            stored = {}
        if allow_stale:
            observations = [_or_stale(each, stored.get(each.target.key)) for each in observations]
    return [_verified(*each) for each in observations]


def verify_own_tables(targets: Targets) -> None:
    """Check the gate's own tables and log new drift. Raise the first failure once all are done."""
    if observations := observe(targets, targets.own()):
        _store_readings(targets.services, observations, logs=True)
    for _, reading in observations:
        if isinstance(reading, DriftgateError):
            raise reading


def iso_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="seconds")


def _verified(target: Target, reading: Reading | DriftgateError) -> Verified | DriftgateError:
    if isinstance(reading, DriftgateError):
        return reading
    if reading.table is None:
        return target.missing()
    return Verified(target, reading.table, reading, violations(target, reading.table))


def _or_stale(seen: Observation, last: StoredAuditState | None) -> Observation:
    if not isinstance(seen.reading, UnavailableError):
        return seen
    if last and (table := last.state.newer or last.state.snapshot) and table.columns:
        return Observation(seen.target, Reading(table, last.read_at, stale=True))
    return Observation(seen.target, UnavailableError(f"{seen.reading} There is no snapshot to answer from."))


def _store_readings(
    services: Services, observations: Sequence[Observation], *, logs: bool
) -> dict[audit_state.Key, StoredAuditState]:
    """Store the readings in the ledger, and return the states that it had before."""
    with services.ledger.locked(audit_state.LOCK):
        with services.ledger.reading() as connection:
            old = audit_state.load(connection, [each.target.key for each in observations])
        new = {}
        for target, reading in observations:
            last = old.get(target.key, StoredAuditState())
            if isinstance(reading, DriftgateError) or reading.at < last.read_at:
                continue
            state, table = last.state, reading.table
            if logs:
                findings = violations(target, table)
                state = events.emit(services, target, state, findings, findings, gone=table is None)
            latest = table or LiveTable(target.database.engine, ())
            state = replace(state, newer=None if table == state.snapshot else latest)
            new[target.key] = StoredAuditState(state, reading.at, last.snapshot_at)
        with services.ledger.writing() as connection:
            audit_state.store(connection, old, new)
    return old

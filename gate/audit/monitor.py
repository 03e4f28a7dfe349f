"""Appends a snapshot of each table to the ledger, and reports what has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, takewhile
from typing import Any

from msgspec.structs import replace

from gate.actions.archive_maintenance import DAY_SECONDS
from gate.audit import events
from gate.audit.baselines import as_read_today, gate_ddl, since_snapshot
from gate.audit.coverage import coverage_gaps
from gate.audit.expectations import from_shape
from gate.audit.findings import Finding, status
from gate.audit.read_tables import observe, violations
from gate.audit.reader import Reading
from gate.audit.schedule import times_after
from gate.audit.target import Target
from gate.audit.targets import Targets
from gate.audit.verify import iso_time
from gate.ledger import audit_state
from gate.ledger.audit_state import AuditState, StoredAuditState
from gate.model.live_table import LiveTable
from gate.services import Services
from registry import clock, wording
from registry.drift.policies import Status
from registry.errors import DriftgateError, InputError

# A worker may still be taking a snapshot that fell due this long ago.
_GRACE_SECONDS = 60
_MOST_MISSED = 10_000


@dataclass
class Monitored:
    """The result of one snapshot. `missed` counts those missed since `previous_at`; an `error` adds one."""

    target: Target
    previous_at: float | None
    missed: int = 0
    error: DriftgateError | None = None
    reading: Reading | None = None
    findings: list[Finding] = field(default_factory=list)
    reverts: list[Finding] = field(default_factory=list)
    suppressed: dict[str, int] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)

    @property
    def is_gone(self) -> bool:
        return bool(self.reading and self.reading.table is None)

    @property
    def missed_note(self) -> str:
        if not self.missed:
            return ""
        since = f" since {iso_time(self.previous_at)}" if self.previous_at else ""
        verb = "was" if self.missed == 1 else "were"
        return f"{wording.counted(self.missed, 'snapshot')} {verb} missed{since}."

    @property
    def summary(self) -> str:
        table = self.target.table
        if self.error:
            return f"The snapshot of {table} was missed: {self.error}"
        if self.findings:
            headline = events.summary(self.target, self.findings, self.is_gone)
        elif self.is_gone:
            headline = f"{table} is still gone."
        else:
            headline = f"{table} has {'no drift' if self.previous_at else 'its first snapshot'}."
        counts = wording.listed([f"{count} of `{name}`" for name, count in sorted(self.suppressed.items())])
        reverts = counts and f"Reverts suppressed so far: {counts}."
        return " ".join(filter(None, (headline, reverts, self.missed_note)))

    def to_json(self) -> dict[str, Any]:
        target, table = self.target, self.reading and self.reading.table
        gaps, named = self.gaps, {"table": str(target.table)}
        complete = not (gaps or self.error)
        worst = Status.BREAKING if self.is_gone else status(self.findings, target.rules, complete)
        return named | {
            "database": target.location,
            "stream": target.stream and target.stream.name,
            "status": worst.value,
            "coverage_complete": complete,
            "gaps": gaps,
            "unmatched_reads": target.unmatched_reads(table) if table else {},
            "taken_at": self.reading and iso_time(self.reading.at),
            "previous_at": self.previous_at and iso_time(self.previous_at),
            "missed": self.missed + bool(self.error),
            "findings": [each.to_json(target.rules) | named for each in self.findings],
            "suppressed": [each.to_json(target.rules) | named for each in self.reverts],
            "suppressions": self.suppressed,
            "summary": self.summary,
        }


def monitor(
    targets: Targets, wanted: Sequence[Target], baseline: str, due_at: float | None = None
) -> list[Monitored]:
    """Snapshot the tables and report changes. One with a snapshot since the cron time `due_at` is skipped."""
    services, cron = targets.services, targets.services.config.live.monitor_cron

    @cache
    def missed_between(last: float, now: float) -> int:
        end = now - _GRACE_SECONDS if due_at is None else due_at
        times = takewhile(lambda each: each < end, times_after(cron, last)) if cron else iter(())
        return len(list(islice(times, _MOST_MISSED)))

    with services.ledger.locked(audit_state.LOCK):
        with services.ledger.reading() as connection:
            old = audit_state.load(connection, [target.key for target in wanted])
        if due_at is not None:
            taken = {key for key, stored in old.items() if (stored.snapshot_at or 0) >= due_at}
            wanted = [each for each in wanted if each.key not in taken]
        results, new = [], {}
        for target, reading in observe(targets, wanted, fresh=True):
            last = old.get(target.key, StoredAuditState())
            result = Monitored(target, last.snapshot_at, last.state.failures)
            try:
                if isinstance(reading, DriftgateError):
                    raise reading
                if last.snapshot_at:
                    result.missed = max(result.missed, missed_between(last.snapshot_at, reading.at))
                state = _compare(services, result, reading.table, last.state, baseline)
                result.reading, new[target.key] = reading, StoredAuditState(state, reading.at, reading.at)
            except DriftgateError as error:
                result.error, result.findings, result.reverts = error, [], []
                if last.snapshot_at:
                    state = replace(last.state, failures=last.state.failures + 1)
                    new[target.key] = last._replace(state=state)
            results.append(result)
        with services.ledger.writing() as connection:
            audit_state.store(connection, old, new)
            if (days := services.config.live.snapshot_keep_days) is not None:
                audit_state.expire(connection, clock.time() - days * DAY_SECONDS)
    return results


def _compare(
    services: Services, result: Monitored, table: LiveTable | None, state: AuditState, baseline: str
) -> AuditState:
    """Fill in the result, log what is new, and return the state to store."""
    target = result.target
    if table is None and result.previous_at is None and not target.is_own:
        raise target.missing()
    expected = target.expected(table or state.snapshot or LiveTable(target.database.engine, ()))
    declared = expected.columns if expected else ()
    unresolved = violations(target, table) if expected else []
    made = from_shape(target.state).columns if target.state and target.by_shape else ()
    remade, made = gate_ddl(state.made, made, unresolved)
    if table and state.snapshot and not state.knows_enums:
        state = replace(state, snapshot=as_read_today(state.snapshot, table))
    result.gaps = coverage_gaps(expected if baseline == "declared" else None, table) if table else []
    if baseline == "declared":
        if expected is None:
            raise InputError(f"The baseline `declared` needs a contract, and {target.table} has none.")
        result.findings = unresolved
    elif result.previous_at and table != state.snapshot:
        suppress = baseline == "previous-suppress-reverts"
        result.findings, result.reverts, state = since_snapshot(state, table, declared, remade, suppress)
    result.suppressed = state.suppressed
    if result.findings or state.emitted:
        gone, note = table is None, result.missed_note
        state = events.emit(services, target, state, result.findings, unresolved, gone=gone, note=note)
    return replace(state, snapshot=table, newer=None, made=made, failures=0, knows_enums=True)

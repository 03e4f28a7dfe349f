"""The metrics of live tables, from the change log's `table_drift` events and the audit's stored state."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client.core import Metric

from gate.changelog.events import Event, EventKind
from gate.ledger.audit_state import AuditSummary
from gate.metrics.families import family
from registry.drift.kinds import ChangeClass

_LABELS = "database table"


class TableDrift:
    """Counts the drift that audits have logged, for each table and class of change."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()

    def count(self, event: Event) -> None:
        details = event.model_extra or {}
        if event.event == EventKind.TABLE_DRIFT and "database" in details:  # Else it is a worker's repair.
            self._counts.update((details["database"], details["table"], c["class"]) for c in event.changes)

    def collect(self, audits: Sequence[AuditSummary]) -> Iterator[Metric]:
        # A counter that starts at zero lets Prometheus see its first rise.
        zeros = {(*each.key, change_class): 0 for each in audits for change_class in ChangeClass}
        text = "Changes that were found in a live table, by class."
        yield family("driftgate_table_drift_total", text, zeros | self._counts, f"{_LABELS} class")
        unresolved = {each.key: each.unresolved for each in audits}
        text = "Logged differences from the table's contract that are still there."
        yield family("driftgate_table_findings", text, unresolved, _LABELS)
        taken = {each.key: each.snapshot_at for each in audits if each.snapshot_at}
        text = "When the monitor last took a snapshot of the table."
        yield family("driftgate_table_snapshot_timestamp_seconds", text, taken, _LABELS)
        failures = {each.key: each.failures for each in audits if each.snapshot_at}
        yield family("driftgate_table_snapshot_failures", "Failures since that snapshot.", failures, _LABELS)

"""Collects the metrics. Each scrape reads them from the ledger, except commit times."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Protocol

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from gate.changelog.events import OTHER_TABLES, EventKind, read_event
from gate.commit.pending import PendingCommit
from gate.config.streams import Stream, streams_named
from gate.decide.rejection import Cause
from gate.kafka.lag import LagPoller, reads_kafka
from gate.ledger import audit_state, notifications, queries, states
from gate.ledger.database import Connection
from gate.ledger.records import LedgerSnapshot
from gate.metrics.decisions import Decisions
from gate.metrics.families import family
from gate.metrics.tables import TableDrift
from gate.model.health import Health, Report, State, health_of
from gate.model.value_drift import ValueCheck
from gate.services import Services
from registry import clock
from registry.drift.kinds import ChangeClass
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Prometheus gives up on a scrape after ten seconds, unless it is told otherwise.
_LAG_SECONDS = 4.0
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_ledger_up = partial(GaugeMetricFamily, "driftgate_ledger_up", "Whether the ledger answered.")


class WorkerView(Protocol):
    """What a worker knows without asking the ledger."""

    @property
    def ledger_fault(self) -> Health | None: ...

    def healths(self) -> Mapping[str, Health]: ...


class Metrics:
    """A Prometheus collector. A `worker` still tells its streams' states while the ledger does not answer."""

    def __init__(self, services: Services, worker: WorkerView | None = None) -> None:
        self._services = services
        self._worker = worker
        self._scraping = threading.Lock()
        self._snapshots: dict[str, LedgerSnapshot] = {}
        self._decisions: defaultdict[str, Decisions] = defaultdict(Decisions)
        self._table_drift = TableDrift()
        self._counted: dict[str, int] = {}
        self._without_ledger = _WithoutLedger(worker)
        self._poller = LagPoller(services.config)
        self._registry = CollectorRegistry()
        self._commits = Histogram(
            "driftgate_commit_seconds",
            "Time that this process took to stage, commit and settle.",
            ["stream"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        services.on_commit.append(self._committed)

    def text(self) -> bytes:
        if self._worker and self._worker.ledger_fault:  # An earlier scrape may still be waiting for it.
            return generate_latest(self._without_ledger)
        with self._scraping:
            return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        own = self._worker.healths() if self._worker else {}
        try:
            streams, waiting = self._read_ledger()
            reports = self._services.read_ledger(states.read, defaultdict[str, list[Report]](list))
            audits = self._services.read_ledger(audit_state.summaries, list[audit_state.AuditSummary]())
        except DriftgateError as error:
            log.warning("%s", error)
            yield from _WithoutLedger(self._worker).collect()
            return
        yield _ledger_up(value=1)
        now = clock.time()
        stored = {
            each.name: health_of(reports[(each.parent or each).name], now, managed=each.settings.managed)
            for each in streams
        }
        yield from _of_healths(stored | dict(own))
        snapshots = {each.name: self._snapshots.get(each.name, LedgerSnapshot()) for each in streams}
        logs = [*snapshots, OTHER_TABLES] if self._services.config.live.tables else list(snapshots)
        yield from _of_decisions({name: self._decisions[name] for name in logs})
        yield from self._table_drift.collect(audits)
        yield from _of_snapshots(streams, snapshots)
        lags = self._read_lags(streams, snapshots)
        yield family("driftgate_lag_records", "Messages not consumed yet.", lags)
        yield family("driftgate_notifications_waiting", "Events a receiver is behind.", waiting, "receiver")

    def _committed(self, pending: PendingCommit, seconds: float) -> None:
        self._commits.labels(pending.stream).observe(seconds)

    def _read_ledger(self) -> tuple[list[Stream], dict[str, int]]:
        """Return the streams, and the number of events that each receiver is behind."""
        config = self._services.config
        if not self._services.has_ledger:
            return streams_named(config, ()), dict.fromkeys(config.notify, 0)
        with self._services.ledger.reading() as connection:
            names, ends = queries.stream_names(connection), notifications.log_ends(connection)
            for name in names:
                self._snapshots[name] = queries.snapshot(connection, name, self._snapshots.get(name))
            if notifications.behind(ends, self._counted):
                self._count_decisions(connection)
            cursors, known = notifications.read(connection), states.known_streams(connection)
        waiting = {name: notifications.behind(ends, cursors[name].sent) for name in config.notify}
        return streams_named(config, known), waiting

    def _count_decisions(self, connection: Connection) -> None:
        for name, logged in list(queries.log(connection, after=self._counted)):
            if event := read_event(logged.body):
                opens = event.hold if event.event == EventKind.HELD else None
                hold = queries.find_hold(connection, opens) if opens else None
                self._decisions[name].count(event, hold.rejection.cause if hold else None)
                self._table_drift.count(event)
            self._counted[name] = logged.number

    def _read_lags(self, streams: list[Stream], snapshots: Mapping[str, LedgerSnapshot]) -> dict[str, int]:
        """Return the lags that Kafka reports in time. The next scrape starts with the streams left out."""
        config, lags, deadline = self._services.config, {}, clock.monotonic() + _LAG_SECONDS
        read = [each for each in streams if reads_kafka(config, each, snapshots[each.name].progress)]
        try:
            for name, lag in self._poller.poll(read, lambda each: snapshots[each.name].progress):
                if lag is not None:
                    lags[name] = lag
                if clock.monotonic() > deadline:
                    break
        except DriftgateError as error:
            log.warning("%s", error)
        return lags


class _WithoutLedger:
    """Collects what is known while the ledger does not answer."""

    def __init__(self, worker: WorkerView | None) -> None:
        self._worker = worker

    def collect(self) -> Iterator[Metric]:
        yield _ledger_up(value=0)
        yield from _of_healths(self._worker.healths() if self._worker else {})


def _of_healths(healths: Mapping[str, Health]) -> Iterator[Metric]:
    flags = {(name, state): each.state is state for name, each in healths.items() for state in State}
    yield family("driftgate_stream_state", "1 for the state that a stream is in.", flags, "stream state")
    stuck = {name: each.state.is_stuck for name, each in healths.items()}
    yield family("driftgate_stream_failing", "1 while a stream is failing or stopped.", stuck)


def _of_decisions(decisions: Mapping[str, Decisions]) -> Iterator[Metric]:
    # The first two only grow, but as counters they would have `_total` put after their names.
    met = {(name, each): own.deviations[each] for name, own in decisions.items() for each in ChangeClass}
    yield family("drift_deviation_count", "Changes that the gate has met, by class.", met, "stream class")
    plans = {name: own.plan_changes for name, own in decisions.items()}
    yield family("plan_fingerprint_changed", "Times that the remediation plan has changed.", plans)
    halts = {name: own.halts for name, own in decisions.items()}
    yield family("schema_halt_total", "Holds opened for a schema, a limit or the table.", halts)
    drifts = {(name, each): own.value_drifts[each] for name, own in decisions.items() for each in ValueCheck}
    yield family(
        "driftgate_value_drift_total", "Findings of the value watch, by check.", drifts, "stream check"
    )


def _of_snapshots(streams: Iterable[Stream], snapshots: Mapping[str, LedgerSnapshot]) -> Iterator[Metric]:
    now = clock.time()
    measures: dict[str, tuple[str, Callable[[LedgerSnapshot], float]]] = {
        "records_consumed_total": ("Messages consumed.", lambda own: own.progress.consumed),
        "records_landed": ("Rows in the table.", lambda own: own.progress.landed),
        "records_dead_lettered": ("Dead letters kept.", lambda own: own.progress.dead_lettered),
        "records_erased_total": ("Messages erased.", lambda own: own.progress.erased),
        "records_expired": ("Rows and dead letters that have expired.", lambda own: own.progress.expired),
        "records_held": (
            "Dead letters in open holds.",
            lambda own: sum(each.records for each in own.holds.values()),
        ),
        "oldest_hold_age_seconds": (
            "Age of the oldest open hold, or 0.",
            lambda own: max((now - each.opened_at.timestamp() for each in own.holds.values()), default=0),
        ),
        "paused_partitions": ("Partitions that wait for a hold.", lambda own: len(own.paused)),
        "columns": ("Columns of the table.", lambda own: len(own.state.shape.columns) if own.state else 0),
    }
    for name, (text, measure) in measures.items():
        yield family(f"driftgate_{name}", text, {stream: measure(own) for stream, own in snapshots.items()})
    caps = {each.name: (snapshots[each.name].state or each).rules.caps.total for each in streams}
    yield family("driftgate_column_limit", "The most columns that the table may have.", caps)
    holds = {
        (name, cause): sum(each.rejection.cause == cause for each in own.holds.values())
        for name, own in snapshots.items()
        for cause in Cause
    }
    yield family("driftgate_open_holds", "Open holds, by cause.", holds, "stream cause")

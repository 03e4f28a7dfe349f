"""Wires up the ledger, sink, archive and registry that a config names, and each stream's pipeline."""

import logging
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from gate.archive import Archive
from gate.commit.committer import Committer, Listener
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.load import Config
from gate.config.streams import Stream, find_stream, type_stream, types_among
from gate.decide.apply_config import applied
from gate.decide.state import StreamState
from gate.ledger import configs, queries
from gate.ledger.database import Connection, Ledger
from gate.ledger.records import LedgerSnapshot
from gate.notify.notifier import Notifier
from gate.pipeline.forwarding import Forwarder
from gate.pipeline.pipeline import Pipeline
from gate.pipeline.router import Router
from gate.pipeline.secrets import StreamSecrets
from gate.pipeline.value_checks import ValueChecks
from gate.runtime.lazy import Lazy
from gate.runtime.progress import ProgressBar, unseen
from gate.schemas.cache import SchemaCache
from gate.schemas.contract import load_contract
from gate.schemas.source import open_registry
from gate.sinks.open import check_warehouses, landing_warehouse, open_sink
from registry import clock
from registry.errors import DriftgateError, InputError

log = logging.getLogger("driftgate")

T = TypeVar("T")

_SQLITE = "sqlite:///"


class Services(AbstractContextManager["Services"]):
    """The resources of one process, each connected on first use. `run` names the process in the log.

    A current table that trails its landing table is refreshed after each commit, unless the process
    `refreshes_later` by itself.
    """

    def __init__(self, config: Config, *, refreshes_later: bool = False) -> None:
        check_warehouses(config)
        self.config = config
        self.landing = landing_warehouse(config)
        self.run = uuid.uuid4().hex[:12]
        self.configured_at = clock.time()
        self.applied: set[str] = set()
        self.progress_bar: ProgressBar = unseen
        self.registry = open_registry(config.registry, config.timeouts.call_seconds)
        self.sink = open_sink(self.landing)
        self._ledger = Lazy(self._open_ledger)
        self.notifier = Notifier(
            config.notify, self._ledger.get, lambda: self.has_ledger, config.timeouts.call_seconds
        )
        self.on_commit: list[Listener] = [self._wake_notifier]
        if not refreshes_later:
            self.on_commit.append(self._refresh_current)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for each in (self.sink, self.notifier, self._ledger, self.registry):
            each.close()

    def _open_ledger(self) -> Ledger:
        with ExitStack() as on_failure:
            ledger = on_failure.enter_context(
                closing(Ledger(self.config.ledger, self.config.timeouts.call_seconds))
            )
            self.notifier.register(ledger)
            on_failure.pop_all()
        return ledger

    def _wake_notifier(self, pending: PendingCommit, _seconds: float) -> None:
        self.notifier.wake(has_news=bool(pending.events))

    def _refresh_current(self, pending: PendingCommit, _seconds: float) -> None:
        if pending.state.rules.current and pending.alters_table:
            try:
                self.sink.refresh_current(self.stream(pending.stream).table)
            except DriftgateError as error:  # The commit stands, and must not be tried again.
                log.warning("%s: its current table is behind until a worker runs: %s", pending.stream, error)

    @property
    def ledger(self) -> Ledger:
        return self._ledger.get()

    @property
    def has_ledger(self) -> bool:
        """Tell whether the ledger exists. It does not if opening it would create a SQLite file."""
        url = self.config.ledger
        return not url.startswith(_SQLITE) or Path(url.removeprefix(_SQLITE)).exists()

    def read_ledger(self, read: Callable[[Connection], T], otherwise: T) -> T:
        """Return `read(connection)`, or `otherwise` if there is no ledger yet. This never creates one."""
        if not self.has_ledger:
            return otherwise
        with self.ledger.reading() as connection:
            return read(connection)

    @cached_property
    def archive(self) -> Archive | None:
        raw = self.config.raw
        options = self.config.raw_options.model_dump(exclude_none=True)
        return Archive(raw, options, self.config.timeouts.call_seconds) if raw else None

    def stream(self, name: str) -> Stream:
        return find_stream(self.config, name)

    def with_types(self, stream: Stream) -> list[Stream]:
        """Return a stream and, if it is split, the streams of the types that it lists or has met."""
        names = self.read_ledger(queries.stream_names, list[str]()) if stream.rules.split else []
        return [stream, *types_among(self.config, stream, names)]

    def managed_stream(self, name: str) -> Stream:
        stream = self.stream(name)
        if not stream.settings.managed:
            raise InputError(
                f"Stream {name} has `managed: false`, so its loader writes the table, not the gate."
            )
        return stream

    def snapshot(self, stream: Stream) -> LedgerSnapshot:
        """Return the stream's ledger row, without creating a ledger that does not exist."""
        return self.committer(stream).snapshot() if self.has_ledger else LedgerSnapshot()

    def committer(self, stream: Stream) -> Committer:
        sink = self.sink if stream.settings.managed else None
        return Committer(stream, self.ledger, sink, self.run, self.on_commit)

    def router(self, stream: Stream) -> Router:
        return Router(SchemaCache(self.registry, stream.subject), self.secrets(stream))

    def secrets(self, stream: Stream) -> StreamSecrets:
        key = self.config.protect_key
        return StreamSecrets(
            stream, key.get_secret_value().encode(errors="surrogateescape") if key else None, self.ledger
        )

    def pipeline(self, stream: Stream) -> Pipeline:
        statements = partial(self.sink.statements, stream.table)
        committer = self.committer(stream)
        router = self.router(stream)
        forwarder = Forwarder(stream.name, self.ledger, router.schemas, _TypeStreams(self, stream))
        archive = self.archive if stream.settings.raw else None
        return Pipeline(committer, router, archive, statements, ValueChecks(stream, self.ledger), forwarder)


class _TypeStreams:
    """The pipelines of a split stream's event types, each made when it is first needed."""

    def __init__(self, services: Services, parent: Stream) -> None:
        self._services = services
        self._parent = parent
        self._pipelines: dict[str, Pipeline] = {}

    def pipeline(self, suffix: str) -> Pipeline:
        if suffix not in self._pipelines:
            self._pipelines[suffix] = self._services.pipeline(self._stream(suffix))
        return self._pipelines[suffix]

    def first_state(self, suffix: str, base: CommitBase) -> StreamState:
        stream = self._stream(suffix)
        try:
            return applied(None, stream.rules, load_contract(stream, self._services.registry), base.live)
        except InputError as error:
            raise InputError(f"streams.{stream.name}: {error}") from None

    def _stream(self, suffix: str) -> Stream:
        """Return a type's stream by the config that was applied last, which may be newer than the process."""
        services, parent = self._services, self._parent
        with services.ledger.reading() as connection:
            config = configs.updated(connection, services.config, services.configured_at)
        with suppress(InputError):  # The stream may have left the config.
            parent = find_stream(config, parent.name)
        return type_stream(config, parent, suffix)

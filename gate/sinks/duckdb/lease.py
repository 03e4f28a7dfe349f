"""Keeps the file attached from one commit to the next, as long as nobody else is waiting for it."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa

from gate.model.table import TableName
from gate.sinks.base import TableState
from gate.sinks.duckdb import file, tuning
from gate.sinks.sql import duckdb_engine
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

_POLL_SECONDS = 0.02
# DuckDB keeps what it writes in memory for as long as the file is attached.
_MOST_KEPT_BYTES = 64 * 2**20
# Letting go of the file checkpoints it. An earlier checkpoint would compress small commits' rows twice.
_SETTINGS = {"threads": "1", "max_vacuum_tasks": "1", "checkpoint_threshold": f"{3 * _MOST_KEPT_BYTES}B"}


@dataclass
class Attachment:
    """The file while it is attached. Nobody else can write to it, so the cached `states` stay true."""

    connection: duckdb.DuckDBPyConnection
    row_group_rows: int | None  # None if it is attached for reading only.
    states: dict[tuple[str, str], TableState] = field(default_factory=dict)
    stack: ExitStack = field(default_factory=ExitStack)
    inode: int | None = None
    until: float = 0
    rows: int = 0
    written: int = 0

    def prepare_for(self, rows: pa.Table) -> None:
        """Count the rows about to be written, and choose whether checkpoints merge short row groups."""
        self.rows += len(rows)
        self.written += rows.nbytes
        merges = tuning.merges_row_groups(self.rows, self.written)
        self.connection.execute(f"SET max_vacuum_tasks = {int(merges)}")


class Lease:
    def __init__(self, path: Path, seconds: float) -> None:
        self._path = path
        self._seconds = seconds
        self._written_at, self._cpu_then = clock.monotonic(), time.process_time()
        self._last_read: tuple[TableName | None, float] = None, -math.inf
        self._row_group_rows = tuning.ROW_GROUP_ROWS  # For the widest table so far.
        self._lock = threading.Lock()
        self._engine: duckdb.DuckDBPyConnection | None = None  # Starting one costs more than a small commit.
        self._kept: Attachment | None = None

    @contextmanager
    def reading(self, table: TableName | None = None) -> Iterator[Attachment]:
        """Yield the attached file. It stays attached briefly if another table was read just before."""
        with self._turn():
            last, at = self._last_read
            seconds = tuning.kept_after_read(clock.monotonic() - at) if table != last else 0
            yield (attachment := self._attached(None))
            self._keep(attachment, 0 if attachment.row_group_rows else seconds)
            self._last_read = table, clock.monotonic()

    @contextmanager
    def writing(self, columns: int = 0) -> Iterator[Attachment]:
        """Yield the file, attached for writing rows of `columns` columns."""
        with self._turn():
            idle, idle_cpu = clock.monotonic() - self._written_at, time.process_time() - self._cpu_then
            self._row_group_rows = min(self._row_group_rows, tuning.row_group_rows(columns))
            attachment = self._attached(self._row_group_rows)
            started, before = clock.monotonic(), attachment.rows
            yield attachment
            seconds, rows = clock.monotonic() - started, attachment.rows - before
            kept = tuning.kept_after_commit(seconds, rows, idle, idle_cpu, is_kept=bool(attachment.until))
            self._keep(attachment, kept)
            self._written_at, self._cpu_then = clock.monotonic(), time.process_time()
            self._last_read = None, -math.inf

    def close(self) -> None:
        with self._lock:
            self._stop_engine()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep out this process's other threads, and report DuckDB's errors as an outage."""
        if not self._lock.acquire(timeout=self._seconds):
            raise file.busy(self._path, self._seconds)
        try:
            yield
        except BaseException as error:
            self._stop_engine()  # A failed write can leave it unusable.
            if isinstance(error, duckdb.Error | OSError):
                raise UnavailableError(f"The DuckDB file {self._path} cannot be used: {error}") from error
            raise
        finally:
            self._lock.release()

    def _attached(self, row_group_rows: int | None) -> Attachment:
        """Attach the file, unless it is attached suitably already. With None, it is only to be read."""
        if (
            (kept := self._kept)
            and row_group_rows in (None, kept.row_group_rows)
            and not self._must_release(kept)
        ):
            return kept
        self._let_go()
        if write := bool(row_group_rows):
            self._path.parent.mkdir(parents=True, exist_ok=True)
        self._engine = self._engine or duckdb_engine.connect(**_SETTINGS, temp_directory=f"{self._path}.tmp")
        attachment = Attachment(self._engine, row_group_rows)
        attachment.stack.enter_context(
            file.attached(
                self._engine, self._path, write=write, seconds=self._seconds, row_group_rows=row_group_rows
            )
        )
        attachment.inode, self._kept = self._inode(), attachment
        return attachment

    def _keep(self, attachment: Attachment, seconds: float) -> None:
        """Keep the file attached for `seconds`. With 0, detach it, unless an earlier use has kept it."""
        if seconds:
            if not attachment.until:
                threading.Thread(
                    target=self._watch, args=[attachment], name="duckdb-lease", daemon=False
                ).start()
            attachment.until = max(attachment.until, clock.monotonic() + seconds)
        elif not attachment.until:
            self._let_go()

    def _watch(self, attachment: Attachment) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                if self._kept is not attachment:
                    return
                if clock.monotonic() > attachment.until or self._must_release(attachment):
                    self._let_go()

    def _must_release(self, attachment: Attachment) -> bool:
        """Tell whether to detach now: memory is full, someone waits, or the file was deleted or replaced."""
        is_full = attachment.written > _MOST_KEPT_BYTES
        return is_full or file.is_awaited(self._path) or self._inode() != attachment.inode

    def _inode(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except OSError:
            return None

    def _let_go(self) -> None:
        attachment, self._kept = self._kept, None
        try:
            if attachment:
                attachment.stack.close()
        except duckdb.Error as error:  # What was committed is safe in the write-ahead log.
            self._engine = None
            log.warning("The DuckDB file %s was not checkpointed: %s", self._path, error)

    def _stop_engine(self) -> None:
        self._let_go()
        if self._engine:
            self._engine.close()
            self._engine = None

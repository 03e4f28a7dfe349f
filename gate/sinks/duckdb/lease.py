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

from gate.sinks.base import TableState
from gate.sinks.duckdb import file
from gate.sinks.sql import duckdb_engine
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

# Attaching the file, and the checkpoint on detaching it, cost more than a small commit. So while commits
# follow each other within a few times their duration, the file is kept. In light traffic it is let go at
# once, since no other program can open it meanwhile.
_KEPT_FOR_COMMITS = 4
_KEPT_SECONDS = (0.1, 2.0)
# A large commit from a process that has been busy since the last one is a backlog: keep the file longest.
_BACKLOG_ROWS, _BUSY_SHARE = 5_000, 0.5
_POLL_SECONDS = 0.02
_ROW_GROUP_ROWS = 122_880
_BACKLOG_BYTES = 16 * 2**20
# DuckDB keeps what it writes in memory for as long as the file is attached.
_MOST_KEPT_BYTES = 64 * 2**20
# Letting go of the file checkpoints it. An earlier checkpoint would compress small commits' rows twice.
_SETTINGS = {"threads": "1", "max_vacuum_tasks": "1", "checkpoint_threshold": f"{3 * _MOST_KEPT_BYTES}B"}


@dataclass
class Attachment:
    """The file while it is attached. Nobody else can write to it, so the cached `states` stay true."""

    connection: duckdb.DuckDBPyConnection
    states: dict[tuple[str, str], TableState] = field(default_factory=dict)
    stack: ExitStack = field(default_factory=ExitStack)
    inode: int | None = None
    until: float = 0
    rows: int = 0
    written: int = 0

    def prepare_for(self, rows: pa.Table) -> None:
        """Count the rows about to be written, and choose whether checkpoints merge short row groups.

        Light traffic needs the merge, one for each checkpoint. In a backlog it would compress rows again
        and again.
        """
        self.rows += len(rows)
        self.written += rows.nbytes
        is_trickle = self.rows < _ROW_GROUP_ROWS and self.written < _BACKLOG_BYTES
        self.connection.execute(f"SET max_vacuum_tasks = {int(is_trickle)}")


class Lease:
    def __init__(self, path: Path, seconds: float) -> None:
        self._path = path
        self._seconds = seconds
        self._written_at, self._cpu_then = clock.monotonic(), time.process_time()
        self._lock = threading.Lock()
        self._engine: duckdb.DuckDBPyConnection | None = None  # Starting one costs more than a small commit.
        self._kept: Attachment | None = None

    @contextmanager
    def use(self, *, write: bool) -> Iterator[Attachment]:
        if not self._lock.acquire(timeout=self._seconds):
            raise file.busy(self._path, self._seconds)
        try:
            idle = clock.monotonic() - self._written_at
            was_busy = time.process_time() - self._cpu_then > _BUSY_SHARE * idle
            if self._kept and self._must_release(self._kept):
                self._let_go()
            attachment = self._kept = self._kept or self._attach(write)
            started, rows = clock.monotonic(), attachment.rows
            yield attachment
            if write:
                is_backlog = was_busy and attachment.rows - rows >= _BACKLOG_ROWS
                self._keep(attachment, math.inf if is_backlog else clock.monotonic() - started, idle)
            if not attachment.until:
                self._let_go()
            if write:
                self._written_at, self._cpu_then = clock.monotonic(), time.process_time()
        except BaseException as error:
            self._stop_engine()  # A failed write can leave it unusable.
            if isinstance(error, duckdb.Error | OSError):
                raise UnavailableError(f"The DuckDB file {self._path} cannot be used: {error}") from error
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._stop_engine()

    def _attach(self, write: bool) -> Attachment:
        if write:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        self._engine = self._engine or duckdb_engine.connect(**_SETTINGS, temp_directory=f"{self._path}.tmp")
        attachment = Attachment(self._engine)
        attachment.stack.enter_context(
            file.attached(self._engine, self._path, write=write, seconds=self._seconds)
        )
        attachment.inode = self._inode()
        return attachment

    def _keep(self, attachment: Attachment, commit_seconds: float, idle_seconds: float) -> None:
        least, most = _KEPT_SECONDS
        seconds = min(max(commit_seconds * _KEPT_FOR_COMMITS, least), most)
        if idle_seconds > seconds and not attachment.until:
            return
        if not attachment.until:
            threading.Thread(target=self._watch, args=[attachment], name="duckdb-lease", daemon=False).start()
        attachment.until = max(attachment.until, clock.monotonic() + seconds)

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

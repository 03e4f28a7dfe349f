"""Reads a stream's rows back from the raw archive, in the order of their arrival."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gate.archive import Archive
from gate.config.settings import BatchSettings
from gate.decide.state import SchemaEpoch
from gate.ledger import dead_letters, queries, removed, replays
from gate.ledger.database import Connection, Ledger
from gate.model.messages import Rows, numbers

_FILES_AT_ONCE = 1000


def serials_without_rows(connection: Connection, stream: str, first: int, end: int) -> Rows:
    """Return the serial numbers in the range [`first`, `end`) of dead letters and of removed messages."""
    found = (each.serials_between(connection, stream, first, end) for each in (dead_letters, removed))
    return np.concatenate(list(found))


class ArchiveReader:
    def __init__(self, ledger: Ledger, archive: Archive | None, stream: str, limits: BatchSettings) -> None:
        self._ledger = ledger
        self._archive = archive
        self._stream = stream
        self._limits = limits
        self._next_serial = 0

    def missing(self, consumed: int, first_serial: int = 0) -> int:
        """Count the rows from `first_serial` on, among the `consumed` messages, that the archive lacks."""
        with self._ledger.reading() as connection:
            files = queries.archived(connection, self._stream, first_serial) if self._archive else []
            starts = [*(min(file.first_serial, consumed) for file in files), consumed]
            gaps = zip([first_serial, *(file.end for file in files)], starts, strict=True)
            return sum(
                end - first - len(serials_without_rows(connection, self._stream, first, end))
                for first, end in gaps
                if first < end
            )

    def lacks_since(self, epoch: SchemaEpoch, consumed: int) -> bool:
        """Tell whether the archive lacks a row that landed in this schema epoch or a later one."""
        with self._ledger.reading() as connection:
            files = queries.archived(connection, self._stream) if self._archive else []
            found = replays.between(connection, self._stream, 0, epoch.serial)
            replayed = np.concatenate(
                [np.empty(0, np.int64), *(each for at, each in found if at >= epoch.commit)]
            )
            replayed = np.setdiff1d(replayed, serials_without_rows(connection, self._stream, 0, epoch.serial))
        ends = np.array([0, *(each.end for each in files)])
        is_archived = (
            replayed < ends[np.searchsorted([each.first_serial for each in files], replayed, "right")]
        )
        return not is_archived.all() or self.missing(consumed, epoch.serial) > 0

    def read_until(self, end: int) -> Iterator[pa.Table]:
        """Yield batches of landed messages, from where the last call stopped up to the serial `end`."""
        while (first := self._next_serial) < end:
            tables = self._read_files(end)
            if not tables:
                return
            with self._ledger.reading() as connection:
                dead = serials_without_rows(connection, self._stream, first, self._next_serial)
            messages = pa.concat_tables(tables)
            serials = numbers(messages, "serial")
            if (wanted := (serials >= first) & (serials < end) & ~np.isin(serials, dead)).any():
                yield messages.filter(wanted)

    def epochs_of(self, messages: pa.Table, epochs: Sequence[SchemaEpoch]) -> Rows:
        """Return the number of schema epochs that had begun when each message landed."""
        serials = numbers(messages, "serial")
        begun = np.searchsorted([epoch.serial for epoch in epochs], serials, side="right")
        with self._ledger.reading() as connection:
            for commit, replayed in replays.between(
                connection, self._stream, int(serials[0]), int(serials[-1]) + 1
            ):
                begun[np.isin(serials, replayed)] = sum(epoch.commit <= commit for epoch in epochs)
        return begun

    def _read_files(self, end: int) -> list[pa.Table]:
        if self._archive is None:
            return []
        with self._ledger.reading() as connection:
            files = queries.archived(connection, self._stream, self._next_serial, _FILES_AT_ONCE)
        tables: list[pa.Table] = []
        records = size = 0
        for file in files:
            tables.append(self._archive.read(file.name))
            self._next_serial = min(file.end, end)
            records, size = records + file.records, size + tables[-1].nbytes
            if file.end >= end or self._limits.reached_by(records, size):
                break
        return tables

"""Lands files. A file is identified by the hash of its content, so its rows never land twice."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.apply import apply_once
from gate.commit.pending import Delivered, PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.ledger import queries
from gate.ledger.records import IngestedFile
from gate.model.messages import MESSAGES, message_table
from gate.pipeline.decoding import DecodedBatch
from gate.runtime.retry import retrying
from gate.services import Services
from gate.sources.files import LINE_HEADER, DataFile
from gate.sources.json_window import NumberedRecord
from registry import clock
from registry.errors import InputError

# A file that must land as a whole is one batch, which is held in memory.
MOST_BYTES_AT_ONCE = 2**30


@dataclass
class IngestResult:
    """Counts of rows. `skipped` rows were ingested before, or are erased. `holds` have gained records."""

    landed: int = 0
    dead_lettered: int = 0
    skipped: int = 0
    holds: list[int] = field(default_factory=list)


class Ingester:
    """Lands files in one stream, and adds up their counts in `result`.

    With `skip_repeated`, it leaves out the start of a file that is a whole file which it has landed before.
    """

    def __init__(
        self, services: Services, stream: Stream, *, all_or_nothing: bool = False, skip_repeated: bool = False
    ) -> None:
        if stream.parent:
            raise InputError(
                f"{stream.name} is an event type. Ingest into {stream.parent.name}, which splits."
            )
        if stream.rules.split and all_or_nothing:
            raise InputError(f"{stream.name} lands each event type by itself. Leave out --all-or-nothing.")
        apply_once(services, stream)
        self.result = IngestResult()
        self._services = services
        self._pipeline = services.pipeline(stream)
        self._all_or_nothing = all_or_nothing
        self._skip_repeated = skip_repeated
        self._skipped = 0

    def repeated_start(self, file: DataFile) -> IngestedFile | None:
        """Return the longest ingested file with which a new one begins, as a log that has grown does.

        Its `records` leave out a last one that was only half written then.
        """
        name = self._pipeline.stream.name
        with self._services.ledger.reading() as connection:
            is_new = queries.ingested(connection, name, file.digest) is None
            smaller = queries.ingested_smaller(connection, name, file.size) if is_new else []
        digests = file.first_digests(each.size or 0 for each in smaller)
        found = (each for each in smaller if digests[each.size or 0] == each.digest)
        longest = max(found, key=lambda each: (each.records, each.size), default=None)
        if longest and longest.size and not file.source:
            return replace(longest, records=min(longest.records, file.whole_records(longest.size)))
        return longest

    def ingest(self, file: DataFile) -> Iterator[int]:
        """Land a file, and after each batch yield how many of its bytes are done."""
        start, result = 0, self.result
        repeated = self.repeated_start(file) if self._skip_repeated else None
        self._skipped = repeated.records if repeated else 0
        for records in self._batches(file):
            if not start and self._pipeline.stream.rules.split:
                retrying(partial(self._pipeline.committer.commit, partial(self._number, file)))
            prepare = self._preparer(file, records, start)
            pending = retrying(partial(self._pipeline.committer.commit, prepare))
            delivered = pending.delivered if pending else Delivered()
            result.landed += delivered.landed
            result.dead_lettered += delivered.held.total()
            result.skipped += len(records) - delivered.landed - delivered.held.total()
            result.holds = sorted({*result.holds, *delivered.held})
            start += len(records)
            yield file.position

    def _batches(self, file: DataFile) -> Iterator[list[NumberedRecord]]:
        """Yield a file's records in batches, but check the whole file before the first.

        A repaired copy of a damaged file has a new digest, so rows that had landed would land twice.
        """
        limits, checked = self._services.config.batch, False
        batch: list[NumberedRecord] = []
        size = 0
        for record in file.numbered_records():
            batch.append(record)
            size += len(record[1])
            if self._all_or_nothing:
                if size > MOST_BYTES_AT_ONCE:
                    raise InputError(f"{file.path}: --all-or-nothing takes 1 GiB of records. Split the file.")
            elif limits.reached_by(len(batch), size):
                if not checked:
                    deque(copy(file).records(), maxlen=0)
                    checked = True
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _preparer(
        self, file: DataFile, records: list[NumberedRecord], start: int
    ) -> Callable[[CommitBase], PendingCommit | None]:
        """Return the function that prepares the commit of those `records` that are not ingested yet."""
        pipeline, end = self._pipeline, start + len(records)

        @cache
        def decode(partition: int, done: int) -> DecodedBatch:
            return pipeline.read(_messages(file, records[done - start :], partition, done))

        def prepare(base: CommitBase) -> PendingCommit | None:
            if (known := self._known(file, base)).records >= end:
                return None
            decoded = decode(known.partition, known.records)
            pending = pipeline.ingest(decoded, base, all_or_nothing=self._all_or_nothing)
            return _with_file(pending, replace(known, records=end))

        return prepare

    def _number(self, file: DataFile, base: CommitBase) -> PendingCommit:
        """Give a file its partition before event types take its records, or another file might get it."""
        return _with_file(self._pipeline.committer.new_pending(base), self._known(file, base))

    def _known(self, file: DataFile, base: CommitBase) -> IngestedFile:
        """Return how much of a file is ingested. A new file gets the next negative partition."""
        with self._services.ledger.reading() as connection:
            known = queries.ingested(connection, self._pipeline.stream.name, file.digest)
        name = file.path.name.encode(errors="replace").decode()
        return (
            replace(known, name=name, size=file.size)
            if known
            else IngestedFile(file.digest, -1 - base.snapshot.progress.files, name, self._skipped, file.size)
        )


def _with_file(pending: PendingCommit, file: IngestedFile) -> PendingCommit:
    pending.add_progress(files=int(-file.partition > pending.progress.files))
    pending.ingested.append(file)
    return pending


def _messages(file: DataFile, records: list[NumberedRecord], partition: int, first: int) -> pa.Table:
    count, (lines, values) = len(records), zip(*records, strict=True)
    messages = message_table(
        count,
        partition=np.full(count, partition, np.int32),
        offset=np.arange(first, first + count),
        timestamp=np.full(count, int(clock.time() * 1000)),
        value=values,
    )
    if file.source is None:
        return messages.set_column(
            MESSAGES.get_field_index("headers"), MESSAGES.field("headers"), _line_headers(lines)
        )
    writer = pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [file.source.text])
    return messages.set_column(MESSAGES.get_field_index("writer"), MESSAGES.field("writer"), writer)


def _line_headers(lines: Sequence[int]) -> pa.Array:
    """Give each record its line number as a header, which stays with it if it becomes a dead letter."""
    keys, values = pa.repeat(LINE_HEADER, len(lines)), pa.array(lines).cast(pa.string()).cast(pa.binary())
    headers = pa.StructArray.from_arrays([keys, values], ["key", "value"])
    return pa.ListArray.from_arrays(np.arange(len(lines) + 1, dtype=np.int32), headers)

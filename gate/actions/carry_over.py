"""Where a table and its raw archive differ in age, tells a rebuild which rows to take from which."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa

from gate.actions.archive_reader import ArchiveReader
from gate.actions.rebuild_checks import awaited_corrections, unarchived_error
from gate.actions.shadow_table import RebuildInvalidated
from gate.actions.table_rows import read_rows
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.model.messages import numbers
from gate.model.places import PlaceSet, is_older
from gate.model.shape import GATE_COLUMNS
from gate.pipeline.secrets import hasher_of, protected_keys
from gate.services import Services
from gate.transform.carried_rows import NotCarried, carried_rows


class CarryOver:
    """Rows that the archive lacks are carried over from the table, and those that have expired stay out.

    `count` is the number of rows that were carried over.
    """

    def __init__(
        self,
        services: Services,
        stream: Stream,
        first: CommitBase,
        archive: ArchiveReader,
        *,
        trusts_table: bool,
    ) -> None:
        progress = first.snapshot.progress
        self.count = 0
        self._services, self._stream, self._secrets = services, stream, services.secrets(stream)
        self._shape, self._consumed, self._trusts_table = first.state.shape, progress.consumed, trusts_table
        self._expired_before = progress.rows_expired_before if first.live and trusts_table else 0
        self._archived = PlaceSet() if first.live and archive.missing(progress.consumed) else None
        self._corrections = awaited_corrections(services, stream.name) if self._archived else []
        self._unexpired = PlaceSet()
        if self._expired_before:
            with read_rows(services.sink, stream.table, GATE_COLUMNS[:3], self._expired_before) as parts:
                self._unexpired = PlaceSet(parts)

    def unexpired(self, messages: pa.Table) -> pa.Table:
        """Take note of messages from the archive, and return those whose rows have not expired."""
        if self._archived is not None:
            self._archived.add(messages)
        if not self._expired_before:
            return messages
        is_old = is_older(messages, self._expired_before) & (numbers(messages, "serial") < self._consumed)
        return messages.filter(~is_old | self._unexpired.has(messages))

    @contextmanager
    def old_rows(self) -> Iterator[Iterator[pa.Table]]:
        """Read the table now. Its rows are compared with the archive's as they are taken from the result."""
        if (archived := self._archived) is None:
            yield iter(())
            return
        committer = self._services.committer(self._stream)
        base = committer.settle(trust_ledger=not self._trusts_table)
        self._shape, live = base.state.shape, {each.name for each in base.live or ()}
        if lost := [each.name for each in self._shape.table_columns if each.name not in live]:
            raise unarchived_error(self._stream, f"the table has lost its column `{lost[0]}`")
        with read_rows(self._services.sink, self._stream.table, self._shape.table_columns) as parts:
            if self._services.sink.read(self._stream.table).columns != base.live:
                raise RebuildInvalidated
            yield filter(len, (rows.filter(~archived.has(rows)) for rows in parts))

    def fitted(self, rows: pa.Table, state: StreamState) -> pa.Table:
        """Return old rows as the new table, which has this state, must have them."""
        schema_ids = rows["_schema_id"].fill_null(-1).to_numpy()
        places = (
            numbers(rows, "_partition"),
            numbers(rows, "_offset"),
            schema_ids,
            np.zeros(len(rows), np.int64),
        )
        for each in (each for each in self._corrections if each.covers(*places).any()):
            raise unarchived_error(
                self._stream, f"it is not known which of them answer {each.id} has converted"
            )
        hasher = hasher_of(state, self._secrets(state), once=True)
        try:
            rows = carried_rows(
                rows, self._shape, state, hasher, partial(protected_keys, state=state, hasher=hasher)
            )
        except NotCarried as error:
            raise unarchived_error(
                self._stream, f"the new table cannot hold their values of `{error.path}`"
            ) from None
        self.count += len(rows)
        return rows

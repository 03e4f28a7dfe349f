"""The data files of a current table while a refresh edits them. One with a replaced row is written anew."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import ManifestContent
from pyiceberg.schema import Schema
from pyiceberg.table import ALWAYS_TRUE, FileScanTask, Table, update
from pyiceberg.table.snapshots import Operation

from gate.current.stored import among, concat
from gate.model.arrow import arrow_schema
from gate.model.current import POSITION, ROW_KEY
from gate.model.messages import Mask, as_mask
from gate.model.table import TableColumn, TableName
from gate.sinks.iceberg import compat, datafiles, snapshots, storage
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import DataFileWriter
from gate.sinks.iceberg.stored_schema import StoredSchema, stored_schema
from gate.sinks.iceberg.table_update import TableUpdate
from registry.errors import UnavailableError


class Files:
    """The rows of some data files of a table, under the gate's names and types."""

    def __init__(self, table: Table, stored: StoredSchema, tasks: Iterable[FileScanTask]) -> None:
        self.table, self.stored, self.tasks = table, stored, list(tasks)

    @classmethod
    def of(cls, table: Table) -> "Files":
        return cls(table, stored_schema(table), compat.plan_files(table, ALWAYS_TRUE))

    def read(self, tasks: Iterable[FileScanTask], names: Iterable[str]) -> Iterator[pa.Table]:
        schema = Schema(*(self.stored.fields[name] for name in names))
        return map(self.stored.from_stored, datafiles.read(self.table, tasks, schema))

    def find(self, columns: Sequence[TableColumn], wanted: Mapping[str, pa.Array]) -> pa.Table:
        wanted = {name: values for name, values in wanted.items() if len(values)}
        schema, found = arrow_schema(columns), list[pa.Table]()
        for task in self.tasks if wanted else ():
            if (matches := self._matching(task, wanted)).any():
                found += (
                    each.select(schema.names).cast(schema) for each in self._some(task, schema.names, matches)
                )
        return pa.concat_tables([schema.empty_table(), *found])

    def _matching(self, task: FileScanTask, wanted: Mapping[str, pa.Array]) -> Mask:
        rows = self._whole(task, list(wanted))
        return reduce(np.logical_or, (among(rows[name], values) for name, values in wanted.items()))

    def _whole(self, task: FileScanTask, names: list[str]) -> pa.Table:
        parts = list(self.read([task], names))
        return (
            pa.concat_tables(parts) if parts else pa.table({name: pa.nulls(0, pa.binary()) for name in names})
        )

    def _some(self, task: FileScanTask, names: Iterable[str], wanted: Mask) -> Iterator[pa.Table]:
        done = 0
        for rows in self.read([task], names):
            yield rows.filter(wanted[done : (done := done + len(rows))])


class EditedFiles(Files):
    """A table's files after some edits, which `commit` makes visible. With `empty`, it starts with none."""

    def __init__(self, table: Table, planned: TableUpdate, *, empty: bool) -> None:
        self._before = list(compat.plan_files(table, ALWAYS_TRUE))
        super().__init__(table, planned.stored, [] if empty else self._before)
        self._planned = planned
        self._writer = DataFileWriter(table, planned.stored.schema, planned.spec)

    def replace(self, keys: pa.Array, rows: pa.Table, before: bytes | None) -> None:
        untouched, written = [], len(self._writer.files)

        def remaining() -> Iterator[pa.Table]:
            for task in self.tasks:
                gone = self._matching(task, {ROW_KEY.name: keys}) if len(keys) else np.zeros(1, bool)
                if before is not None:
                    gone = gone | as_mask(pc.less(self._whole(task, [POSITION.name])[POSITION.name], before))
                if gone.any():
                    yield from self._some(task, self.stored.fields, ~gone)
                else:
                    untouched.append(task)
            yield rows

        empty = arrow_schema(self.stored.columns).empty_table()
        pieces = (concat(empty, _typed(each, empty.schema)) for each in remaining() if len(each))
        self._writer.write(map(self.stored.to_stored, pieces))
        self.tasks = [*untouched, *map(FileScanTask, self._writer.files[written:])]

    def commit(
        self, client: CatalogClient, properties: Mapping[str, str], summary: Mapping[str, str]
    ) -> None:
        """Commit the edits and the planned schema. Raises `CommitConflict` if the table has changed."""
        table, kept = self.table, {task.file.file_path for task in self.tasks}
        removed = {task.file.file_path for task in self._before} - kept
        added = [each for each in self._writer.files if each.file_path in kept]
        storage.discard(table.io, [each for each in self._writer.locations if each not in kept])
        builder, entries = (
            snapshots.SnapshotBuilder(table, self.stored.schema, self._planned.spec),
            snapshots.entry_cache(table),
        )
        if removed:
            data = [each for each in builder.manifests if each.content == ManifestContent.DATA]
            builder.merge(data, entries, removed)
        builder.add(added)
        snapshot = builder.finish(Operation.OVERWRITE if removed else Operation.APPEND, summary)
        if self._writer.is_stale:
            raise UnavailableError(
                f"Writing {'.'.join(table.name())} took so long that its files may be gone."
            )
        changed = update.SetPropertiesUpdate(updates={**self.stored.properties, **properties})
        client.commit(table, snapshots.fence(table), [*self._planned.updates, changed, *snapshot])

    @property
    def is_changed(self) -> bool:
        return self.tasks != self._before or bool(self._planned.updates)


def _typed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    return rows.cast(pa.schema(map(schema.field, rows.column_names)))


class IcebergTables:
    """A stream's landing table as of one snapshot, and its other two tables while they are edited."""

    def __init__(self, landing: TableName, table: Table, edited: Mapping[TableName, EditedFiles]) -> None:
        self.landing = landing
        self._table = table
        self._edited = edited

    def find(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Mapping[str, pa.Array]
    ) -> pa.Table:
        return (Files.of(self._table) if table == self.landing else self._edited[table]).find(columns, wanted)

    def replace(self, table: TableName, keys: pa.Array, rows: pa.Table, before: bytes | None = None) -> None:
        self._edited[table].replace(keys, rows, before)

"""Writes rows to Parquet data files, one partition in each, and reads them back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyiceberg.expressions import BooleanExpression
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import ALWAYS_TRUE, FileScanTask, Table
from pyiceberg.typedef import Record

from gate.sinks.iceberg import cleanup, compat, partitions
from gate.sinks.iceberg.parquet import EncodedFile, FileEncoder
from gate.sinks.iceberg.stored_schema import stored_schema
from registry import clock

# The size at which a file is full. It is measured as Arrow, because readers may load a whole file.
FULL_BYTES = 128 << 20

_FULL_SUFFIX = "-full.parquet"


def is_full(file: DataFile) -> bool:
    """Tell whether a file was written at full size, so that compaction skips it however small it is."""
    return file.file_path.endswith(_FULL_SUFFIX)


def read(table: Table, tasks: Iterable[FileScanTask], schema: Schema | None = None) -> Iterator[pa.Table]:
    """Read the rows of data files batch by batch, in `schema` or else in the table's current schema."""
    schema = table.schema() if schema is None else schema
    arrow = schema_to_pyarrow(schema, include_field_ids=False)
    for task in tasks:
        for batch in compat.record_batches(table, schema, task):
            yield pa.Table.from_batches([batch]).cast(arrow)


class TableStream:
    """Some columns of one snapshot as c0, c1, ..., which DuckDB may scan any number of times.

    Columns have the gate's names and types. Files in which no row meets `rows` are skipped.
    `failure` keeps an error of the file system, which DuckDB would report as a fault of the query.
    """

    def __init__(self, table: Table, columns: Sequence[str], rows: BooleanExpression = ALWAYS_TRUE) -> None:
        self.failure: OSError | None = None
        self._table, self._stored, self._columns, self._rows = table, stored_schema(table), columns, rows
        self._schema = Schema(*(self._stored.fields[name] for name in columns))
        types = self._own(schema_to_pyarrow(self._schema, include_field_ids=False).empty_table()).schema.types
        self.arrow = pa.schema((f"c{index}", type_) for index, type_ in enumerate(types))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.arrow, self._batches()).__arrow_c_stream__()

    def _own(self, rows: pa.Table) -> pa.Table:
        return self._stored.from_stored(rows).select(self._columns)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for rows in read(self._table, compat.plan_files(self._table, self._rows), self._schema):
                for batch in self._own(rows).to_batches():
                    yield pa.record_batch(batch.columns, schema=self.arrow)
        except OSError as error:
            self.failure = error
            raise


class DataFileWriter:
    """Writes data files in `schema`, which the table need not have yet. `locations` lists every one begun."""

    def __init__(self, table: Table, schema: Schema, spec: PartitionSpec) -> None:
        self.files: list[DataFile] = []
        self.locations: list[str] = []
        self.table = table
        self.schema = schema
        self.spec = spec
        self.began = clock.time()
        self._encoder = FileEncoder(schema)

    @property
    def is_stale(self) -> bool:
        """Tell whether the files are so old that another worker may soon take them for orphans."""
        return clock.time() - self.began > cleanup.ORPHAN_SECONDS / 2

    def write(self, pieces: Iterable[pa.Table], *, halves: bool = False) -> None:
        """Write tables that all have the same columns: some of the schema's, by name.

        With `halves`, files are half as large, and so is the memory in which their rows wait.
        """
        waiting: dict[tuple[Any, ...], list[pa.Table]] = {}
        sizes: dict[tuple[Any, ...], int] = {}
        for piece in pieces:
            for partition, rows in partitions.split(piece, self.spec, self.schema):
                waiting.setdefault(partition, []).append(rows)
                sizes[partition] = sizes.get(partition, 0) + rows.nbytes
            while sum(sizes.values()) >= (FULL_BYTES // 2 if halves else FULL_BYTES):
                largest = max(sizes, key=sizes.__getitem__)
                del sizes[largest]
                self._write_file(largest, waiting.pop(largest))
        for partition, parts in waiting.items():
            self._write_file(partition, parts)

    def adopt(self, files: Sequence[DataFile], writer: "DataFileWriter") -> None:
        """Take over files that another writer has written, with their age."""
        self.files += files
        self.locations += (each.file_path for each in files)
        self.began = min(self.began, writer.began)

    def _write_file(self, partition: tuple[Any, ...], parts: list[pa.Table]) -> None:
        self.store(self._encoder.encode(partition, pa.concat_tables(parts)))

    def store(self, encoded: EncodedFile) -> None:
        full = encoded.arrow_bytes >= FULL_BYTES // 2
        file_name = cleanup.file_name(self.table, _FULL_SUFFIX if full else ".parquet")
        location = self.table.location_provider().new_data_location(file_name)
        self.locations.append(location)
        with self.table.io.new_output(location).create(overwrite=True) as stream:
            stream.write(encoded.content.to_pybytes())
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=location,
            file_format=FileFormat.PARQUET,
            partition=Record(*encoded.partition),
            record_count=encoded.records,
            file_size_in_bytes=encoded.content.size,
            **encoded.statistics,
        )
        file.spec_id = self.spec.spec_id
        self.files.append(file)

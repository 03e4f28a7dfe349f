"""Writes rows to Parquet data files, one partition in each, and reads them back."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PartitionField
from pyiceberg.schema import Schema, make_compatible_name
from pyiceberg.table import FileScanTask, Table
from pyiceberg.transforms import DayTransform, VoidTransform
from pyiceberg.typedef import Record

from gate.sinks.iceberg import compat
from gate.sinks.iceberg.metrics import metrics

# The size at which a file is full. It is measured as Arrow, because readers may load a whole file.
FULL_BYTES = 128 << 20

_FULL_SUFFIX = "-full.parquet"
_MICROSECONDS_A_DAY = 86_400_000_000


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
    """One snapshot of a table as columns c0, c1, ..., which DuckDB may scan any number of times.

    `failure` keeps an error of the file system, which DuckDB would report as a fault of the query.
    """

    def __init__(self, table: Table, schema: Schema) -> None:
        self.failure: OSError | None = None
        self._table, self._schema = table, schema
        fields = schema_to_pyarrow(schema, include_field_ids=False)
        self.arrow = pa.schema((f"c{index}", field.type) for index, field in enumerate(fields))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.arrow, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for rows in read(self._table, self._table.scan().plan_files(), self._schema):
                for batch in rows.to_batches():
                    yield pa.record_batch(batch.columns, schema=self.arrow)
        except OSError as error:
            self.failure = error
            raise


class DataFileWriter:
    """Writes data files in `schema`, which the table need not have yet. `locations` lists every one begun."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self.files: list[DataFile] = []
        self.locations: list[str] = []
        self.table = table
        self.schema = schema
        self._ids = {field.name: field.field_id for field in schema.fields}
        self._fields = {field.name: field for field in schema_to_pyarrow(schema)}

    def write(self, pieces: Iterable[pa.Table]) -> None:
        """Write tables that all have the same columns: some of the schema's, by name."""
        waiting: dict[tuple[Any, ...], list[pa.Table]] = {}
        sizes: dict[tuple[Any, ...], int] = {}
        for piece in pieces:
            for partition, rows in self._partitions(piece):
                waiting.setdefault(partition, []).append(rows)
                sizes[partition] = sizes.get(partition, 0) + rows.nbytes
            while sum(sizes.values()) >= FULL_BYTES:
                largest = max(sizes, key=sizes.__getitem__)
                self._write_file(largest, waiting.pop(largest), full=sizes.pop(largest) >= FULL_BYTES // 2)
        for partition, parts in waiting.items():
            self._write_file(partition, parts, full=sizes[partition] >= FULL_BYTES // 2)

    def _partitions(self, rows: pa.Table) -> Iterator[tuple[tuple[Any, ...], pa.Table]]:
        if not rows.num_rows:
            return
        keys = {str(n): self._key(rows, field) for n, field in enumerate(self.table.spec().fields)}
        if all(len(key.unique()) == 1 for key in keys.values()):
            yield tuple(key[0].as_py() for key in keys.values()), rows
            return
        numbered = pa.table({**keys, "row": np.arange(rows.num_rows)})
        groups = numbered.group_by(list(keys), use_threads=False).aggregate([("row", "list")])
        for index, members in enumerate(groups["row_list"]):
            yield tuple(groups[name][index].as_py() for name in keys), rows.take(members.values)

    def _key(self, rows: pa.Table, field: PartitionField) -> pa.Array:
        """Return each row's partition value as manifests hold it: dates and times are numbers."""
        name = self.schema.find_column_name(field.source_id)
        if name not in rows.column_names or isinstance(field.transform, VoidTransform):
            return pa.nulls(rows.num_rows, pa.int32())
        values = rows[name].combine_chunks()
        if isinstance(field.transform, DayTransform) and pa.types.is_timestamp(values.type):
            days = values.cast(pa.int64()).fill_null(0).to_numpy() // _MICROSECONDS_A_DAY
            return pc.if_else(values.is_valid(), pa.array(days, pa.int32()), None)
        keys = field.transform.pyarrow_transform(self.schema.find_type(field.source_id))(values)
        if pa.types.is_temporal(keys.type):
            return keys.cast(pa.int32() if keys.type.bit_width == 32 else pa.int64())
        return keys

    def _write_file(self, partition: tuple[Any, ...], parts: list[pa.Table], *, full: bool) -> None:
        rows = pa.concat_tables(parts)
        names = [name for name in self._ids if name in rows.column_names]
        rows = rows.select(names).cast(pa.schema(self._fields[name] for name in names))
        schema = pa.schema(field.with_name(self._name_in_file(field.name)) for field in rows.schema)
        buffer = pa.BufferOutputStream()
        pq.write_table(
            pa.table(rows.columns, schema=schema),
            buffer,
            compression="zstd",
            compression_level=1,
            store_decimal_as_integer=True,
            store_schema=False,
        )
        content = buffer.getvalue()
        file_name = f"{uuid.uuid4()}{_FULL_SUFFIX if full else '.parquet'}"
        location = self.table.location_provider().new_data_location(file_name)
        self.locations.append(location)
        with self.table.io.new_output(location).create(overwrite=True) as stream:
            stream.write(content.to_pybytes())
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=location,
            file_format=FileFormat.PARQUET,
            partition=Record(*partition),
            record_count=rows.num_rows,
            file_size_in_bytes=content.size,
            **metrics({self._ids[name]: rows[name] for name in names}),
        )
        file.spec_id = self.table.spec().spec_id
        self.files.append(file)

    def _name_in_file(self, name: str) -> str:
        """Return a column name that Avro accepts. Readers go by id, but some fail on other names."""
        plain = make_compatible_name(name)
        return name if plain == name else f"{plain}_Field{self._ids[name]}"

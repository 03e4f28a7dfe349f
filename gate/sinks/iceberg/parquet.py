"""Encodes rows as the bytes of Parquet data files. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema, make_compatible_name

from gate.model.table import TableColumn
from gate.sinks.iceberg import partitions
from gate.sinks.iceberg.metrics import metrics
from gate.sinks.iceberg.stored_schema import StoredSchema
from gate.sinks.row_checks import invalid_rows
from gate.sinks.sql.duckdb_engine import IN_RANGE


class EncodedFile(NamedTuple):
    """One partition's rows as a file's `content`. `statistics` are arguments for PyIceberg's `DataFile`."""

    partition: tuple[Any, ...]
    content: pa.Buffer
    records: int
    arrow_bytes: int
    statistics: dict[str, Any]


class FileEncoder:
    def __init__(self, schema: Schema) -> None:
        self._ids = {field.name: field.field_id for field in schema.fields}
        self._fields = {field.name: field for field in schema_to_pyarrow(schema)}

    def encode(self, partition: tuple[Any, ...], rows: pa.Table) -> EncodedFile:
        """Encode rows that have some of the schema's columns, by name."""
        names, size = [name for name in self._ids if name in rows.column_names], rows.nbytes
        rows = rows.select(names).cast(pa.schema(self._fields[name] for name in names))
        schema = pa.schema(field.with_name(self._name_in_file(field.name)) for field in rows.schema)
        buffer = pa.BufferOutputStream()
        pq.write_table(
            pa.table(rows.columns, schema=schema),
            buffer,
            compression="zstd",
            compression_level=1,
            data_page_version="1.0",  # Spark's vectorized reader fails on the booleans of version 2.
            store_decimal_as_integer=True,
            store_schema=False,
        )
        statistics = metrics({self._ids[name]: rows[name] for name in names})
        return EncodedFile(partition, buffer.getvalue(), rows.num_rows, size, statistics)

    def _name_in_file(self, name: str) -> str:
        """Return a column name that Avro accepts. Readers go by id, but some fail on other names."""
        plain = make_compatible_name(name)
        return name if plain == name else f"{plain}_Field{self._ids[name]}"


def refused_rows(rows: pa.Table, columns: Sequence[TableColumn]) -> dict[int, str]:
    """Return why each row cannot be stored. DuckDB answers queries, so its range of dates is the table's."""
    return invalid_rows(rows, columns, IN_RANGE)


@dataclass(frozen=True)
class EncodedRows:
    """A commit's rows as `files`, for a table with this schema and this spec."""

    stored: StoredSchema
    spec: PartitionSpec
    files: list[EncodedFile]

    @classmethod
    def of(cls, rows: pa.Table, stored: StoredSchema, spec: PartitionSpec) -> "EncodedRows | None":
        """Encode the rows, or return None if the table would refuse any."""
        if refused_rows(rows, stored.columns):
            return None
        encoder, parts = (
            FileEncoder(stored.schema),
            partitions.split(stored.to_stored(rows), spec, stored.schema),
        )
        return cls(stored, spec, [encoder.encode(*each) for each in parts])

    def suits(self, stored: StoredSchema, spec: PartitionSpec) -> bool:
        return self.stored == stored and self.spec == spec

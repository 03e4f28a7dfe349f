"""Checks `partition_by` and `partition_column` against a table, and words what they change (pure)."""

import re
from collections.abc import Iterator

from pyiceberg.partitioning import PartitionSpec

from gate.model.columns import item_type
from gate.model.fault import Fault
from gate.model.partitioning import parse_partition
from gate.model.shape import GATE_COLUMNS
from gate.model.table import Layout, TableName
from gate.sinks.iceberg import partitions
from gate.sinks.iceberg.stored_schema import (
    PARTITION,
    RESERVED_NAMES,
    STORED_PARTITION,
    StoredSchema,
    is_time,
    model_type,
)
from gate.sinks.sql.quoting import qualified, quote
from registry.errors import InputError
from registry.model.types import describe
from registry.wording import listed, suggestion_or_list

_PERIODS = ("year", "month", "day", "hour")


def check_name(name: str | None) -> None:
    taken = {*RESERVED_NAMES, *(column.name for column in GATE_COLUMNS)} - {PARTITION}
    if name in taken:
        raise InputError(f"`partition_column` cannot be {name}, which is reserved. Write {STORED_PARTITION}.")
    if name is not None and not re.fullmatch("[a-z_][a-z0-9_]{0,62}", name):
        raise InputError("`partition_column` must be up to 63 lower-case letters, digits and underscores.")


def check_partitions(layout: Layout, stored: StoredSchema) -> None:
    """Raise `InputError` for an entry that cannot partition the table. Before it exists, all pass."""
    types, periods = {column.name: column.type for column in stored.columns}, set()
    for entry in map(parse_partition, layout.partition_by or ()):
        source = partitions.source_of(entry, stored)
        if entry.transform in _PERIODS:
            if source in periods:
                raise InputError(f"`partition_by` has two periods of `{source}`. Keep the shorter one.")
            periods.add(source)
        if types and source not in types:
            raise InputError(
                f"`partition_by` has {entry}, but the table has no column `{source}`."
                f"{suggestion_or_list(source, types, 'Its columns')} If it is yet to come, add it to the"
                " contract, or apply this once it has landed."
            )
        if types and not entry.takes(type_ := types[source]):
            found = describe(type_) if type_ else "of a type that the gate does not know"
            raise InputError(
                f"`partition_by` has {entry}, but `{source}` is {found}, which {entry.transform} does not"
                " take. Choose another transform or column."
            )


def column_statements(table: TableName, before: StoredSchema, after: StoredSchema) -> Iterator[str]:
    alter = f"ALTER TABLE {qualified('spark', table)}"
    for name, old in before.fields.items():
        new = after.fields[name]
        if new.name != old.name:
            yield f"{alter} RENAME COLUMN {quote('spark', old.name)} TO {quote('spark', new.name)}"
        if new.field_id != old.field_id:
            text = "STRING" if new.field_type.is_primitive else "ARRAY<STRING>"
            yield f"{alter} ALTER COLUMN {quote('spark', new.name)} TYPE {text} /* rewrites every row */"


def spec_statements(
    table: TableName, stored: StoredSchema, old: PartitionSpec, new: PartitionSpec
) -> list[str]:
    def terms(spec: PartitionSpec) -> Iterator[str]:
        for field in spec.fields:
            column = quote("spark", stored.schema.find_column_name(field.source_id) or field.name)
            transform, _, size = str(field.transform).rstrip("]").partition("[")
            yield column if transform == "identity" else f"{transform}({size and f'{size}, '}{column})"

    alter, before, after = f"ALTER TABLE {qualified('spark', table)}", list(terms(old)), list(terms(new))
    return [
        *(f"{alter} DROP PARTITION FIELD {term}" for term in before if term not in after),
        *(f"{alter} ADD PARTITION FIELD {term}" for term in after if term not in before),
    ]


def spark_faults(table: TableName, stored: StoredSchema) -> list[Fault]:
    """Return a warning if Spark cannot read the table."""
    fields = stored.schema.fields
    causes = [f"Iceberg reserves the name `{each.name}`" for each in fields if each.name in RESERVED_NAMES]
    times = [
        (each.name, type_) for each in fields if (type_ := model_type(each.field_type)) and is_time(type_)
    ]
    causes += [f"`{name}` has the type {describe(item_type(type_))}" for name, type_ in times]
    if not causes:
        return []
    first = ""
    if PARTITION in stored.names.values():  # It is renamed already, and only a rename changes the others.
        first = f"`partition_column: {PARTITION}` and run `driftgate apply`. Then set "
    fix = f"Set {first}`partition_column: {STORED_PARTITION}` for its stream, and run `driftgate apply`."
    return [Fault(f"Spark cannot read {table}: {listed(causes)}.", fix, is_warning=True)]

"""Plans what a commit changes in a table's schema, partitioning and properties (pure)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table, update

from gate.model.table import TableColumn
from gate.sinks.base import AlterationRefused, Commit
from gate.sinks.iceberg import partitions, retention, state
from gate.sinks.iceberg.compat import Updates
from gate.sinks.iceberg.schema_update import SchemaBuilder
from gate.sinks.iceberg.stored_schema import PARTITION, StoredSchema, stored_schema

NEW_TABLE = {
    **retention.DEFAULTS,
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "20",
}
# These are for other engines, whose statements would otherwise lose to a commit every second.
FOR_OTHER_WRITERS = {
    "commit.retry.num-retries": "20",
    **{f"write.{statement}.isolation-level": "snapshot" for statement in ("delete", "update", "merge")},
}

# Release 0.1.0 wrote booleans in an encoding that only Spark's other reader takes.
_FOR_OLD_FILES = {"read.parquet.vectorization.enabled": "false"}


@dataclass(frozen=True)
class TableUpdate:
    """The table that a commit leaves. If it `rewrites`, every stored row is written again."""

    stored: StoredSchema
    spec: PartitionSpec
    rewrites: bool
    updates: Updates = ()


def plan(commit: Commit, table: Table | None, replacement: Sequence[TableColumn] | None) -> TableUpdate:
    """Plan a commit. If `table` is None the ids are provisional, and there are no updates."""
    if table is not None and table.metadata.format_version > 2:
        raise AlterationRefused(None, f"PyIceberg cannot write the format version of {commit.table}")
    is_new = table is None or state.is_placeholder(table)
    before = StoredSchema(Schema()) if table is None or is_new else stored_schema(table)
    last_id = table.metadata.last_column_id if table else 0
    builder = SchemaBuilder(before, last_id, commit.layout.partition_column)
    if replacement is not None:
        builder.replace(replacement)
    builder.alter(commit.alterations)
    if not builder.fields:
        raise AlterationRefused(None, f"{commit.table} does not exist, and Iceberg keeps a head in its table")
    stored, rewrites = builder.build(), replacement is not None or bool(builder.retyped)
    partition_by = commit.layout.partition_by
    if is_new and partition_by is None:
        partition_by = partitions.DEFAULT
    if table is None:
        return TableUpdate(stored, partitions.plan_spec(partition_by or (), stored), rewrites)

    spec = table.spec()
    if partition_by is not None:
        specs = [spec, *table.specs().values()]
        spec = partitions.plan_spec(partition_by, stored, specs, table.metadata.last_partition_id or 0)
    _refuse_lost_sources(table, before, stored, spec)
    stored, updates = _with_schema(table, stored)
    if spec != table.spec():
        updates += _spec_updates(table, spec)
    if _stored_partition(before) == PARTITION != _stored_partition(stored):
        updates.append(update.SetPropertiesUpdate(updates=_opened_to_spark(table.properties)))
    return TableUpdate(stored, spec, rewrites, updates)


def _opened_to_spark(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the properties that a table gains when `_partition` is renamed. Its owner's own stay."""
    wanted = FOR_OTHER_WRITERS | _FOR_OLD_FILES
    return {key: wanted[key] for key in wanted if key not in properties} | retention.upgraded(properties)


def _stored_partition(stored: StoredSchema) -> str | None:
    return stored.fields[PARTITION].name if PARTITION in stored.fields else None


def _refuse_lost_sources(
    table: Table, before: StoredSchema, after: StoredSchema, spec: PartitionSpec
) -> None:
    uses = {
        **dict.fromkeys(table.schema().identifier_field_ids, "identifier"),
        **{field.source_id: "sort order" for field in table.sort_order().fields},
        **{field.source_id: "partitioning" for field in spec.fields},
    }
    remaining = {field.field_id for field in after.schema.fields}
    # Java cannot load a table if an earlier spec's field is named after a column other than its source.
    names = {field.name for field in after.schema.fields}
    earlier = (field for each in table.specs().values() for field in each.fields)
    uses |= {field.source_id: "partitioning" for field in earlier if field.name in names}
    for name, field in before.fields.items():
        if field.field_id in uses and field.field_id not in remaining:
            raise AlterationRefused(name, f"the table's {uses[field.field_id]} uses {field.name}")


def _with_schema(table: Table, stored: StoredSchema) -> tuple[StoredSchema, list[update.TableUpdate]]:
    old, fields = table.schema(), stored.schema.fields
    if fields == old.fields:
        return replace(stored, schema=old), []
    schema_id = max(table.schemas()) + 1
    schema = Schema(*fields, schema_id=schema_id, identifier_field_ids=old.identifier_field_ids)
    make_current = update.SetCurrentSchemaUpdate.model_validate({"schema-id": -1})
    return replace(stored, schema=schema), [update.AddSchemaUpdate(schema=schema), make_current]


def _spec_updates(table: Table, spec: PartitionSpec) -> list[update.TableUpdate]:
    if table.metadata.format_version < 2:
        raise AlterationRefused(None, "`partition_by` needs the table property format-version to be 2")
    if spec.spec_id in table.specs():
        return [update.SetDefaultSpecUpdate.model_validate({"spec-id": spec.spec_id})]
    make_default = update.SetDefaultSpecUpdate.model_validate({"spec-id": -1})
    return [update.AddPartitionSpecUpdate(spec=spec), make_default]

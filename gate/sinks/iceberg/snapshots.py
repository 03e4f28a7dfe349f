"""Builds a snapshot on top of a table's current one: its manifests, and the updates that commit it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

from pyiceberg.manifest import (
    DataFile,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import StagedTable, Table, update
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary

from gate.sinks.iceberg import cleanup
from registry import clock

Entries = Callable[[ManifestFile], Sequence[ManifestEntry]]

_REMOVALS = ("deleted-", "removed-")  # Left out of a summary if zero, as every commit writes all summaries.


def current_manifests(table: Table) -> list[ManifestFile]:
    """Return the current snapshot's manifests that list a live file."""
    snapshot = table.current_snapshot()
    found = snapshot.manifests(table.io) if snapshot else []
    return [manifest for manifest in found if manifest.has_added_files() or manifest.has_existing_files()]


def entry_cache(table: Table) -> Entries:
    """Return a cached reader of a manifest's live entries. Manifests never change, so retries share it."""
    return cache(lambda manifest: manifest.fetch_manifest_entry(table.io))


def fence(table: Table) -> list[update.TableRequirement]:
    """Return requirements that hold only while the table is as loaded. Any commit breaks them."""
    if isinstance(table, StagedTable):
        return [update.AssertCreate()]
    snapshot, spec_id = table.current_snapshot(), table.metadata.default_spec_id
    main = {"ref": MAIN_BRANCH, "snapshot-id": snapshot and snapshot.snapshot_id}
    return [
        update.AssertTableUUID(uuid=table.metadata.table_uuid),
        update.AssertRefSnapshotId.model_validate(main),
        update.AssertCurrentSchemaId.model_validate({"current-schema-id": table.metadata.current_schema_id}),
        update.AssertDefaultSpecId.model_validate({"default-spec-id": spec_id}),
    ]


class SnapshotBuilder:
    """A snapshot being built. `locations` are the metadata files that it has written."""

    def __init__(self, table: Table, schema: Schema, spec: PartitionSpec) -> None:
        self.id = table.metadata.new_snapshot_id()
        self.manifests = current_manifests(table)
        self.locations: list[str] = []
        self._table = table
        self._schema = schema
        self._specs = table.specs() | {spec.spec_id: spec}
        self._added: list[DataFile] = []
        self._removed: list[DataFile] = []

    def add(self, files: Sequence[DataFile]) -> None:
        self._added += files
        added = ManifestEntryStatus.ADDED
        self._write(ManifestEntry.from_args(status=added, snapshot_id=self.id, data_file=f) for f in files)

    def merge(
        self, manifests: Sequence[ManifestFile], entries: Entries, without: Collection[str] = ()
    ) -> None:
        """Put one manifest in the place of these, and remove the data files named in `without`."""
        paths = {manifest.manifest_path for manifest in manifests}
        self.manifests = [manifest for manifest in self.manifests if manifest.manifest_path not in paths]
        live = [entry for manifest in manifests for entry in entries(manifest)]
        self._removed += [entry.data_file for entry in live if entry.data_file.file_path in without]
        self._write(self._carried(entry, entry.data_file.file_path in without) for entry in live)

    def remove(self, entries: Entries, files: set[str]) -> None:
        """Remove some data files. Only the manifests that list one are written anew."""
        data = (each for each in self.manifests if each.content == ManifestContent.DATA)
        listing = [each for each in data if any(e.data_file.file_path in files for e in entries(each))]
        self.merge(listing, entries, files)

    def clear(self, entries: Entries) -> None:
        """Remove every row, and with them the delete files that other engines wrote."""
        self.manifests = [each for each in self.manifests if each.content == ManifestContent.DATA]
        for manifest in list(self.manifests):
            self.merge([manifest], entries, {entry.data_file.file_path for entry in entries(manifest)})

    def finish(self, operation: Operation, properties: Mapping[str, str]) -> list[update.TableUpdate]:
        metadata, parent = self._table.metadata, self._table.current_snapshot()
        parent_id, number = parent.snapshot_id if parent else None, metadata.next_sequence_number()
        location = self._new_location(f"snap-{self.id}-{cleanup.file_name(self._table, '.avro')}")
        output = self._table.io.new_output(location)
        version = metadata.format_version
        with write_manifest_list(version, output, self.id, parent_id, number, "deflate") as out:
            out.add_manifests(self.manifests)
        snapshot = {
            "snapshot-id": self.id,
            "parent-snapshot-id": parent_id,
            "sequence-number": number,
            "timestamp-ms": max(int(clock.time() * 1000), parent.timestamp_ms if parent else 0),
            "manifest-list": location,
            "summary": Summary(operation, **self._counts(parent), **properties),
            "schema-id": self._schema.schema_id,
        }
        main = metadata.refs.get(MAIN_BRANCH)
        ref = {"ref-name": MAIN_BRANCH, "type": SnapshotRefType.BRANCH, "snapshot-id": self.id}
        return [
            update.AddSnapshotUpdate(snapshot=Snapshot.model_validate(snapshot)),
            update.SetSnapshotRefUpdate.model_validate((main.model_dump() if main else {}) | ref),
        ]

    def was_committed(self, fresh: Table) -> bool | None:
        """Tell whether a refused commit is in the table even so, because a proxy sent it twice.

        Return None if the history has expired since, in which case the commit's files must not be deleted.
        """
        if fresh.snapshot_by_id(self.id):
            return True
        parent_id = self._table.metadata.current_snapshot_id
        is_other_table = fresh.metadata.table_uuid != self._table.metadata.table_uuid
        children = (each for each in fresh.metadata.snapshots if each.parent_snapshot_id == parent_id)
        unmoved = fresh.metadata.current_snapshot_id == parent_id
        return False if is_other_table or unmoved or (parent_id is not None and any(children)) else None

    def _carried(self, entry: ManifestEntry, removed: bool) -> ManifestEntry:
        return ManifestEntry.from_args(
            status=ManifestEntryStatus.DELETED if removed else ManifestEntryStatus.EXISTING,
            snapshot_id=self.id if removed else entry.snapshot_id,
            sequence_number=entry.sequence_number,
            file_sequence_number=entry.file_sequence_number,
            data_file=entry.data_file,
        )

    def _write(self, entries: Iterable[ManifestEntry]) -> None:
        by_spec = defaultdict(list)
        for entry in entries:
            by_spec[entry.data_file.spec_id].append(entry)
        version = self._table.metadata.format_version
        for spec_id, group in by_spec.items():
            output = self._table.io.new_output(self._new_location(cleanup.file_name(self._table, "-m0.avro")))
            spec = self._specs[spec_id]
            with write_manifest(version, spec, self._schema_for(spec), output, self.id, "deflate") as writer:
                for entry in group:
                    writer.add_entry(entry)
            self.manifests.append(writer.to_manifest_file())

    def _schema_for(self, spec: PartitionSpec) -> Schema:
        """Return the newest schema that has the spec's sources. A rewritten column has a new id."""
        sources = {field.source_id for field in spec.fields}
        schemas = (self._schema, *reversed(self._table.metadata.schemas))
        return next(each for each in schemas if sources <= each.field_ids)

    def _new_location(self, name: str) -> str:
        self.locations.append(self._table.location_provider().new_metadata_location(name))
        return self.locations[-1]

    def _counts(self, parent: Snapshot | None) -> dict[str, str]:
        """Return the summary's counts. Engines plan by them, and some answer `count(*)` from them."""
        measures: list[tuple[str, str, Callable[[DataFile], int]]] = [
            ("data-files", "deleted", lambda _: 1),
            ("records", "deleted", lambda file: file.record_count),
            ("files-size", "removed", lambda file: file.file_size_in_bytes),
        ]
        counts: dict[str, int] = {}
        for name, verb, measure in measures:
            added, removed = sum(map(measure, self._added)), sum(map(measure, self._removed))
            counts |= {f"added-{name}": added, f"{verb}-{name}": removed}
            before = parent.summary[f"total-{name}"] if parent and parent.summary is not None else None
            if before or parent is None:
                counts[f"total-{name}"] = int(before or 0) + added - removed
        if all(manifest.content == ManifestContent.DATA for manifest in self.manifests):
            counts |= {"total-delete-files": 0, "total-position-deletes": 0, "total-equality-deletes": 0}
        return {name: str(count) for name, count in counts.items() if count or not name.startswith(_REMOVALS)}

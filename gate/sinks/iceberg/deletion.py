"""Deletes rows by writing their data files anew without them."""

from collections.abc import Iterator

import pyarrow as pa
from pyiceberg.table import FileScanTask, Table

from gate.model.places import PLACES, PlaceSet
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg.current_files import Files
from gate.sinks.iceberg.datafiles import DataFileWriter


def write_without(table: Table, places: pa.Table, writer: DataFileWriter) -> set[str]:
    """Write the other rows of each file that has a row at one of these places, and return those files.

    A file that has delete files is written anew too, as it still holds the rows that another engine deleted.
    """
    try:
        files = Files.of(table)
    except (ValueError, NotImplementedError) as error:  # such as equality deletes
        raise AlterationRefused(None, f"the table cannot be rewritten: {error}") from None
    deleted, replaced = PlaceSet([places]), set[str]()

    def remaining(task: FileScanTask) -> Iterator[pa.Table]:
        gone = [deleted.has(rows) for rows in files.read([task], PLACES.names)]
        if task.delete_files or any(each.any() for each in gone):
            replaced.add(task.file.file_path)
            if not all(each.all() for each in gone):
                kept = (rows.filter(~deleted.has(rows)) for rows in files.read([task], files.stored.fields))
                yield from map(files.stored.to_stored, filter(len, kept))
                pa.default_memory_pool().release_unused()  # The next file may be read by other threads.

    tasks = sorted(files.tasks, key=lambda task: repr(task.file.partition))
    # The file that is being read is in memory too.
    writer.write((rows for task in tasks for rows in remaining(task)), halves=True)
    return replaced

"""Deletes rows by writing their data files anew without them."""

import pyarrow as pa
from pyiceberg.table import Table

from gate.model.places import PLACES, PlaceSet
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg.current_files import Files
from gate.sinks.iceberg.rewrites import Rewrites


def write_without(table: Table, places: pa.Table, rewrites: Rewrites) -> None:
    """Write the other rows of each file that has a row at one of these places.

    A file that has delete files is written anew too, as it still holds the rows that another engine deleted.
    """
    try:
        files = Files.of(table)
    except (ValueError, NotImplementedError) as error:  # such as equality deletes
        raise AlterationRefused(None, f"the table cannot be rewritten: {error}") from None
    deleted = PlaceSet([places])
    for task in rewrites.resume(files.tasks):
        gone = [deleted.has(rows) for rows in files.read([task], PLACES.names)]
        if not (task.delete_files or any(each.any() for each in gone)):
            rewrites.leave(task)
        elif all(each.all() for each in gone):
            rewrites.replace([task], ())
        else:
            kept = (rows.filter(~deleted.has(rows)) for rows in files.read([task], files.stored.fields))
            # The file that is being read is in memory too.
            rewrites.replace([task], map(files.stored.to_stored, filter(len, kept)), halves=True)
            pa.default_memory_pool().release_unused()  # The next file may be read by other threads.

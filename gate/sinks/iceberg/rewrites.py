"""Writes data files in the place of others, and lets a commit that was overtaken keep them for its retry.

Workers wait only briefly for a deletion or a rebuild's swap. On a large table, one that began again each time
would never end.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyiceberg.manifest import DataFile
from pyiceberg.table import FileScanTask

from gate.sinks.base import Commit
from gate.sinks.iceberg import state, storage
from gate.sinks.iceberg.datafiles import DataFileWriter


class _Source(NamedTuple):
    """A data file with its delete files, which together always give the same rows."""

    path: str
    deletes: frozenset[str]


class _Rewrite(NamedTuple):
    """Some files that were read, and those that take their place. `files` is None if they stay."""

    sources: frozenset[_Source]
    files: list[DataFile] | None


class Rewrites:
    """One attempt's rewrites. `overtaken` has those of the table's last attempt, if that one lost."""

    def __init__(self, commit: Commit, writer: DataFileWriter, overtaken: list["Rewrites"]) -> None:
        self.writer, self._overtaken, self.done = writer, overtaken, list[_Rewrite]()
        self._is_retried = commit.deleted is not None or commit.replacement is not None
        table = writer.table
        layout = table.metadata.table_uuid, table.properties.get(state.PURGE), writer.schema, writer.spec
        self.purpose = layout, commit.replacement, commit.deleted

    @property
    def replaced(self) -> set[str]:
        return {source.path for each in self.done if each.files is not None for source in each.sources}

    def resume(self, tasks: Sequence[FileScanTask]) -> list[FileScanTask]:
        """Take over what still holds of an overtaken attempt, and return the tasks that are left."""
        if self._is_retried and self._overtaken:
            last, live = self._overtaken.pop(), set(map(_source, tasks))
            is_same = last.purpose == self.purpose and not last.writer.is_stale
            for each in last.done:
                if is_same and each.sources <= live:
                    self.writer.adopt(each.files or [], last.writer)
                    self.done.append(each)
                else:
                    storage.discard(self.writer.table.io, [file.file_path for file in each.files or ()])
        done = {source for each in self.done for source in each.sources}
        return [task for task in tasks if _source(task) not in done]

    def replace(
        self, tasks: Iterable[FileScanTask], rows: Iterable[pa.Table], *, halves: bool = False
    ) -> None:
        before = len(self.writer.files)
        self.writer.write(rows, halves=halves)
        self.done.append(_Rewrite(frozenset(map(_source, tasks)), self.writer.files[before:]))

    def leave(self, task: FileScanTask) -> None:
        self.done.append(_Rewrite(frozenset([_source(task)]), None))

    def give_way(self) -> None:
        """Discard the files of a commit that has surely lost, but for those that its retry can use.

        If none follows, they are orphans.
        """
        kept: set[str] = set()
        if self._is_retried:
            kept = {file.file_path for each in self.done for file in each.files or ()}
            self._overtaken[:] = [self]
        storage.discard(self.writer.table.io, [each for each in self.writer.locations if each not in kept])


def _source(task: FileScanTask) -> _Source:
    return _Source(task.file.file_path, frozenset(each.file_path for each in task.delete_files))

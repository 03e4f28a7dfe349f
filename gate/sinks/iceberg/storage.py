"""Writes, lists and deletes Iceberg's files, on local disk or in an object store."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from pyarrow import fs
from pyiceberg.io import FileIO, OutputStream
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.typedef import EMPTY_DICT, Properties

from gate.runtime.fsync import make_folder, sync_folder


class DurableFileIO(PyArrowFileIO):
    """A FileIO that syncs local files, or a power cut could leave the catalog pointing at empty ones."""

    # PyIceberg makes a FileIO for every load of a table. Each would open its own connections to S3.
    _filesystems: ClassVar[dict[tuple[tuple[str, str], ...], Any]] = {}

    def __init__(self, properties: Properties = EMPTY_DICT) -> None:
        super().__init__(properties)
        shared = ((k, str(v)) for k, v in properties.items() if not k.startswith(("driftgate.", "schema.")))
        self.fs_by_scheme = self._filesystems.setdefault(tuple(sorted(shared)), self.fs_by_scheme)

    def new_output(self, location: str) -> PyArrowFile:
        scheme, netloc, path = self.parse_location(location, self.properties)
        kind = _LocalFile if scheme == "file" else PyArrowFile
        return kind(location, path, self.fs_by_scheme(scheme, netloc))


class _LocalFile(PyArrowFile):
    def create(self, overwrite: bool = False) -> OutputStream:
        path = Path(PyArrowFileIO.parse_location(self.location)[2])
        make_folder(path.parent)
        return _SyncedWriter(io.FileIO(path, "w" if overwrite else "x"))


class _SyncedWriter(io.BufferedWriter):
    def close(self) -> None:
        if self.closed:
            return
        try:
            self.flush()
            os.fsync(self.fileno())
            sync_folder(Path(self.name).parent)
        finally:
            super().close()


def files_in(files: FileIO, folder: str, *, recursive: bool = False) -> dict[str, float]:
    """Return the location of each file in a folder, with the time at which it was written."""
    return {at: info.mtime_ns / 1e9 for at, info in _listed(files, folder, recursive).items() if info.is_file}


def folders_in(files: FileIO, folder: str) -> list[str]:
    return [location for location, info in _listed(files, folder, False).items() if not info.is_file]


def _listed(files: FileIO, folder: str, recursive: bool) -> dict[str, fs.FileInfo]:
    arrow = files if isinstance(files, PyArrowFileIO) else PyArrowFileIO(files.properties)
    folder = folder.rstrip("/")
    scheme, netloc, path = arrow.parse_location(folder, arrow.properties)
    selector = fs.FileSelector(path, allow_not_found=True, recursive=recursive)
    found = arrow.fs_by_scheme(scheme, netloc).get_file_info(selector)
    return {folder + info.path.removeprefix(path): info for info in found}


def discard(files: FileIO, locations: Iterable[str]) -> None:
    """Delete files that nothing refers to. A failure is ignored, as a leftover file only takes room."""
    with suppress(OSError):
        for location in locations:
            with suppress(FileNotFoundError):
                files.delete(location)

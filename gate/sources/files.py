"""Opens the files that `driftgate ingest` reads. A file's content, never its name, decides its kind."""

import gzip
import hashlib
import io
import mmap
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import Any

from gate.sources.avro_container import AvroContainer
from gate.sources.json_records import json_records
from gate.sources.json_window import NumberedRecord
from registry.documents import GZIP_MAGIC
from registry.errors import InputError, located
from registry.files import AVRO_MAGIC
from registry.formats.source import SchemaSource

LINE_HEADER = "driftgate.line"

_FOREIGN = {
    b"PAR1": "a Parquet file. Export it as Avro or JSON",
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or export it as Avro or JSON",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Decompress it first",
    b"\xfd7zXZ\x00": "compressed with xz. Decompress it first",
    b"BZh": "compressed with bzip2. Decompress it first",
}


class DataFile:
    """An Avro container or a JSON file. `source` is the container's schema, or None for JSON.

    `digest` is the SHA-256 of the file's bytes. `position` is how many of its `size` bytes have been read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0
        self.source: SchemaSource | None = None
        with self._explained():
            self._version = _version(path)
            self.size = self._version[0]
            with self._open() as (file, content):
                head = content.peek(8)
                for magic, what in _FOREIGN.items():
                    if head.startswith(magic):
                        raise InputError(f"it is {what}.")
                if head.startswith(AVRO_MAGIC):
                    self.source = AvroContainer(content).source
                else:
                    next(json_records(content), None)
                file.seek(0)
                self.digest = hashlib.file_digest(file, "sha256").hexdigest()

    def records(self) -> Iterator[bytes]:
        """Yield each record's own bytes: a bare Avro datum, or one JSON text in UTF-8.

        Damage is found on the way, so InputError may follow some records.
        """
        return (record for _, record in self.numbered_records())

    def numbered_records(self) -> Iterator[NumberedRecord]:
        """Yield each record with the line on which it begins. In an Avro file that is 0."""
        self.position = 0
        with self._explained(), self._open() as (file, content):
            groups: Iterator[Iterable[NumberedRecord]] = json_records(content)
            if self.source:
                groups = (zip(repeat(0), block) for block in AvroContainer(content).blocks())
            for group in groups:
                # The ledger identifies rows by digest and number, so the file must not have changed.
                if _version(self.path) != self._version:
                    raise InputError("it changed while it was being read. Ingest it when it is complete.")
                self.position = file.tell()
                yield from group
        self.position = self.size

    def first_digests(self, sizes: Iterable[int]) -> dict[int, str]:
        """Return, for each size, the `digest` that the file would have if it ended after that many bytes."""
        found, digest = {}, hashlib.sha256()
        with self._explained(), self.path.open("rb") as file:
            for size in sorted(set(sizes)):
                while data := file.read(min(size - file.tell(), 2**20)):
                    digest.update(data)
                found[size] = digest.hexdigest()
        return found

    def whole_records(self, size: int) -> int:
        """Count the records of a JSON file that would be the same if it ended after `size` bytes."""
        with (
            self._explained(),
            self._open() as (file, content),
            mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as start,
        ):
            cut: Any = start if content is file else gzip.GzipFile(fileobj=start)
            pairs = zip(chain.from_iterable(json_records(cut)), copy(self).records(), strict=False)
            return sum(1 for _ in takewhile(lambda pair: pair[0][1] == pair[1], pairs))

    @contextmanager
    def _open(self) -> Iterator[tuple[io.BufferedReader, io.BufferedReader | gzip.GzipFile]]:
        with self.path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with located(str(self.path), InputError):
                yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: its gzip data is damaged ({error}). Fetch it again.") from None
        except FileNotFoundError:
            raise InputError(f"{self.path}: there is no such file.") from None
        except OSError as error:
            raise InputError(f"{self.path}: it cannot be read: {error.strerror or error}.") from None


def open_file(path: Path) -> DataFile:
    """Open an Avro container or a JSON file, gzipped or not. Raise InputError for any other file."""
    return DataFile(path)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise InputError("it is a folder. Name the files in it.")
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is a pipe or a device, which cannot be read twice. Save it to a file first.")
    return status.st_size, status.st_mtime_ns

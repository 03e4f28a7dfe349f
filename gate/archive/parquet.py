"""Names, writes and reads archive files."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq

from gate.archive.storage import open_storage
from registry import clock
from registry.errors import InputError, UnavailableError
from registry.model.types import Value
from registry.timeouts import CALL_SECONDS

FORMAT_VERSION = 1

_VERSION_KEY = b"driftgate.archive.version"
_NAME = re.compile(r"[a-z0-9_][a-z0-9_.~-]*/\d{8}T\d{12}Z-[0-9a-f]{32}\.(parquet|partial)")


class ArchiveFile(Value, frozen=True):
    """A written file. `name` is relative to the archive, so the archive can move. `size` is in bytes."""

    name: str
    records: int
    size: int


class Archive:
    """The archive in a local folder or at an s3:// URL. A storage failure raises `UnavailableError`."""

    def __init__(
        self, location: str, options: Mapping[str, str] = {}, call_seconds: float = CALL_SECONDS
    ) -> None:
        self._storage = open_storage(location, options, call_seconds)
        self._location = location

    def write(self, stream: str, messages: pa.Table) -> ArchiveFile:
        """Write the messages to a new file, which is durable on return."""
        name = f"{_folder(stream)}/{clock.now():%Y%m%dT%H%M%S%fZ}-{uuid.uuid4().hex}.parquet"
        content = _encode(messages)
        with self._outages("written"):
            self._storage.put(name, content)
        return ArchiveFile(name, messages.num_rows, content.size)

    def read(self, name: str) -> pa.Table:
        described = f"The archive file {name} in {self._location}"
        with self._outages("read"):
            try:
                content = self._storage.get(_checked(name))
            except FileNotFoundError:
                raise InputError(f"{described} is missing. Restore it from a backup.") from None
        try:
            return _decode(content, described)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            cause = str(error).strip()
            raise InputError(f"{described} is damaged ({cause}). Restore it from a backup.") from None

    def delete(self, name: str) -> None:
        """Delete a file, if it still exists."""
        with self._outages("changed"), suppress(FileNotFoundError):
            self._storage.remove(_checked(name))

    def list(self, stream: str, *, partial: bool = False) -> list[tuple[str, datetime]]:
        """Return the stream's files and when each was written, oldest first. Unknown names are skipped.

        With `partial`, include the files that are being written, or whose writer died.
        """
        folder = _folder(stream)
        with self._outages("listed"), suppress(FileNotFoundError):
            found = ((f"{folder}/{name}", at) for name, at in self._storage.modified(folder).items())
            return sorted(
                (name, at)
                for name, at in found
                if _NAME.fullmatch(name) and (partial or name.endswith(".parquet"))
            )
        return []

    @contextmanager
    def _outages(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"The raw archive {self._location} cannot be {verb}: {error.strerror or error}. "
                "Check its free space, permissions and connection."
            ) from error


def _folder(stream: str) -> str:
    """Return a folder name that is unique to the stream, even on a file system that ignores letter case."""
    plain = re.sub(r"[^a-z0-9_.-]", "_", stream.lower())[:80].strip(".-") or "_"
    if plain == stream:
        return plain
    return f"{plain}~{hashlib.sha256(stream.encode(errors='surrogatepass')).hexdigest()[:16]}"


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not the name of an archive file.")
    return name


def _encode(messages: pa.Table) -> pa.Buffer:
    metadata = {**(messages.schema.metadata or {}), _VERSION_KEY: str(FORMAT_VERSION)}
    deltas = [f.name for f in messages.schema if pa.types.is_integer(f.type) or pa.types.is_timestamp(f.type)]
    content = pa.BufferOutputStream()
    # Files are only read whole, and payloads seldom repeat: statistics and dictionaries would be wasted work.
    pq.write_table(
        messages.replace_schema_metadata(metadata),
        content,
        compression="zstd",
        compression_level=1,
        use_dictionary=[field.name for field in messages.schema if pa.types.is_dictionary(field.type)],
        write_statistics=False,
        write_page_checksum=True,
        column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
    )
    return content.getvalue()


def _decode(content: bytes, described: str) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    metadata = dict(file.schema_arrow.metadata or {})
    if _VERSION_KEY not in metadata:
        raise ValueError("it has no format version")
    if (version := int(metadata.pop(_VERSION_KEY))) > FORMAT_VERSION:
        raise InputError(
            f"{described} has format version {version}, newer than {FORMAT_VERSION}. Upgrade Driftgate."
        )
    return file.read(use_threads=False).replace_schema_metadata(metadata or None)

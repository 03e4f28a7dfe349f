"""Names, writes and reads archive files."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime

import pyarrow as pa

from gate.archive.encoding import NEWEST_VERSION, Draft, NewerFormat, decode
from gate.archive.storage import open_storage
from registry import clock
from registry.errors import InputError, UnavailableError
from registry.model.types import Value
from registry.timeouts import CALL_SECONDS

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

    def write(self, stream: str, messages: pa.Table, content: pa.Buffer | None = None) -> ArchiveFile:
        """Write the messages to a new file, durable on return. Pass `content` if they are encoded already."""
        name = f"{_folder(stream)}/{clock.now():%Y%m%dT%H%M%S%fZ}-{uuid.uuid4().hex}.parquet"
        content = Draft(messages).finish() if content is None else content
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
            return decode(content)
        except NewerFormat as error:
            versions = f"format version {error.version}, newer than {NEWEST_VERSION}"
            raise InputError(f"{described} has {versions}. Upgrade Driftgate.") from None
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

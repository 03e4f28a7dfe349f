"""Stores files in a folder or on S3. A missing file raises FileNotFoundError, an outage another OSError."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from gate.runtime.fsync import make_folder, sync_folder
from gate.runtime.s3_access import try_write
from registry.errors import InputError
from registry.timeouts import CALL_SECONDS

_S3_OPTIONS = ("access_key", "endpoint", "region", "secret_key")
_OPTIONS_LISTED = ", ".join(_S3_OPTIONS)


class Storage(Protocol):
    def put(self, name: str, content: pa.Buffer) -> None:
        """Write a file, which appears whole or not at all, and is durable on return."""

    def get(self, name: str) -> bytes: ...

    def remove(self, name: str) -> None: ...

    def modified(self, folder: str) -> dict[str, datetime]:
        """Return the modification time of each file in the folder, by its base name."""

    def check_writable(self) -> None:
        """Raise what would keep `put` from working. This changes nothing."""


def open_storage(location: str, options: Mapping[str, str], call_seconds: float = CALL_SECONDS) -> Storage:
    if "://" not in location:
        return Folder(Path(location))
    url = urlsplit(location)
    if url.scheme == "file":
        return Folder(Path(unquote(url.netloc + url.path)))
    if url.scheme != "s3" or not url.netloc:
        raise InputError(
            f"The raw archive must be a folder or s3://BUCKET/PREFIX, not this {url.scheme} URL."
        )
    if "@" in location or url.query:
        raise InputError(f"The raw archive's URL takes no settings. Use the options {_OPTIONS_LISTED}.")
    return Bucket((url.netloc + url.path).rstrip("/"), options, call_seconds)


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def put(self, name: str, content: pa.Buffer) -> None:
        path = self._root / name
        make_folder(path.parent)
        partial = path.with_suffix(".partial")
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(path.parent)

    def get(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def remove(self, name: str) -> None:
        (self._root / name).unlink()

    def modified(self, folder: str) -> dict[str, datetime]:
        found = {}
        for path in (self._root / folder).iterdir():
            with suppress(FileNotFoundError):  # another worker renamed or expired it meanwhile
                found[path.name] = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return found

    def check_writable(self) -> None:
        from registry.diagnosis import check_writable

        check_writable(self._root, is_folder=True)


class Bucket:
    def __init__(self, root: str, options: Mapping[str, str], call_seconds: float = CALL_SECONDS) -> None:
        from pyarrow import fs  # loads the cloud SDKs, which a local archive does not need

        if unknown := sorted(set(options) - set(_S3_OPTIONS)):
            raise InputError(f"The raw archive has no option `{unknown[0]}`. It has {_OPTIONS_LISTED}.")
        if ("access_key" in options) != ("secret_key" in options):
            raise InputError("The raw archive needs both access_key and secret_key, or neither.")
        self._root = root
        self._files = fs.S3FileSystem(
            endpoint_override=options.get("endpoint"),
            access_key=options.get("access_key"),
            secret_key=options.get("secret_key"),
            region=options.get("region"),
            connect_timeout=call_seconds,
            request_timeout=call_seconds,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),  # the gate does its own backoff
            allow_delayed_open=True,
        )

    def put(self, name: str, content: pa.Buffer) -> None:
        with self._files.open_output_stream(f"{self._root}/{name}") as file:
            file.write(content)

    def get(self, name: str) -> bytes:
        with self._files.open_input_file(f"{self._root}/{name}") as file:
            return bytes(file.read())

    def remove(self, name: str) -> None:
        self._files.delete_file(f"{self._root}/{name}")

    def modified(self, folder: str) -> dict[str, datetime]:
        from pyarrow import fs

        found = self._files.get_file_info(fs.FileSelector(f"{self._root}/{folder}"))
        return {info.base_name: info.mtime for info in found if info.is_file}

    def check_writable(self) -> None:
        try_write(self._files, self._root)

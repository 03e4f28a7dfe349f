"""Reads a contract file as text, and writes it back in the encoding that it had."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from registry.documents import GZIP_MAGIC, decode_text
from registry.errors import InputError
from registry.files import AVRO_MAGIC


class ContractFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._data = path.read_bytes()
        if self._data.startswith((GZIP_MAGIC, AVRO_MAGIC)):
            raise InputError(f"{path} is not a text file, so it cannot be patched. Save its schema as one.")
        self.text = decode_text(self._data)

    def replace(self, text: str) -> None:
        """Replace the file atomically, keeping its encoding, line endings and permissions."""
        encoding: str = json.detect_encoding(self._data)
        if len(self.text.encode(encoding)) < len(self._data):  # reading has shortened each CRLF
            text = text.replace("\n", "\r\n")
        if not self._data.startswith("".encode(encoding)):  # Python's own byte order mark is little-endian.
            encoding, text = f"{encoding}-be", f"\ufeff{text}"
        try:
            with tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".driftgate-") as folder:
                new = Path(folder) / self._path.name
                with new.open("wb") as file:
                    file.write(text.encode(encoding))
                    file.flush()
                    os.fsync(file.fileno())
                shutil.copymode(self._path, new)
                if self._path.read_bytes() != self._data:
                    raise InputError(f"{self._path} was edited meanwhile, and is left as it is. Try again.")
                new.replace(self._path)
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror or error}.") from None

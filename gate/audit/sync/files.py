"""Reads a contract as text, and writes it back as its editor had saved it."""

import codecs
import os
import shutil
import tempfile
from pathlib import Path

from registry.documents import decode_text, encoding_of
from registry.errors import InputError

_BINARY = (b"\x1f\x8b", b"Obj\x01")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class ContractFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._data = path.read_bytes()
        if self._data.startswith(_BINARY):
            raise InputError(f"{path} is not a text file, so it cannot be patched. Save its schema as one.")
        self.text = decode_text(self._data)

    def replace(self, text: str) -> None:
        """All at once, with the same encoding, line ends and permissions."""
        mark = next((each for each in _MARKS if self._data.startswith(each)), b"")
        encoding = _MARKS.get(mark) or encoding_of(self._data)
        if "\r\n".encode(encoding) in self._data:
            text = text.replace("\n", "\r\n")
        try:
            with tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".driftgate-") as folder:
                new = Path(folder) / self._path.name
                with new.open("wb") as file:
                    file.write(mark + text.encode(encoding))
                    file.flush()
                    os.fsync(file.fileno())
                shutil.copymode(self._path, new)
                if self._path.read_bytes() != self._data:
                    raise InputError(f"{self._path} was edited meanwhile, and is left as it is. Try again.")
                new.replace(self._path)
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror or error}.") from None

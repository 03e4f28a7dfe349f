"""The one reader of YAML and JSON files, however an editor or a shell saved them."""

import codecs
import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any

from registry.errors import InputError, SchemaError
from registry.formats.json_text import parse_json
from registry.formats.limits import MAX_TEXT_CHARACTERS

_GZIP = b"\x1f\x8b"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_STARTS_AS_JSON = re.compile(r'\s*+(?:/[/*]|(?:\[\s*+)*+(?:\{\s*+(?:["}]|/[/*])|"[^"\n]*"\s*(?:[,\]]|\Z)))')
_NO_BREAK_INDENT = re.compile(r"^[ \u00a0]*\u00a0", re.MULTILINE)


class MissingFileError(InputError):
    """There is no file at the path."""


def read_document(path: Path) -> Any:
    """The file's content as JSON's values; None if it is empty."""
    return document_from_bytes(read_bytes(path), str(path))


def document_from_bytes(data: bytes, name: str) -> Any:
    """Errors start with `name`."""
    try:
        return parse_document(decode_text(data))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_bytes(path: Path) -> bytes:
    """The start of a file, unzipped: one byte more than the longest text that is allowed."""
    try:
        with path.open("rb") as file:
            return unzipped(file.read(MAX_TEXT_CHARACTERS + 1), str(path))
    except FileNotFoundError:
        raise MissingFileError(f"{path}: there is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def unzipped(data: bytes, name: str) -> bytes:
    if not data.startswith(_GZIP):
        return data
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_TEXT_CHARACTERS + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is damaged or cut short. Copy the file again.") from None


def decode_text(data: bytes) -> str:
    if len(data) > MAX_TEXT_CHARACTERS:
        raise SchemaError(f"the file is larger than {MAX_TEXT_CHARACTERS:,} bytes. Is it the right one?")
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SchemaError(f"line {line}: this is not {encoding.upper()} text. Save it as UTF-8.") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte of its first, ASCII, character.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(b"\0", 0, 2), "utf-8")


def starts_as_json(text: str) -> bool:
    return _STARTS_AS_JSON.match(text) is not None


def parse_document(text: str) -> Any:
    """Text that starts as JSON does must be JSON: YAML would read some slips in it as something else."""
    text = text.removeprefix("\ufeff")
    if stray := _NO_BREAK_INDENT.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise SchemaError(f"line {line}: the indent has a no-break space. Replace it with a plain space.")
    if text.lstrip().startswith("```"):
        raise SchemaError("line 1: the text is inside a Markdown code fence. Remove the ``` lines.")
    if not starts_as_json(text):
        from registry.formats.yaml_text import parse_yaml  # JSON files need not wait for PyYAML to load

        return parse_yaml(text)
    document = parse_json(text)
    if isinstance(document, dict) and isinstance(document.get("version"), float):
        document["version"] = json.loads(text, parse_float=str)["version"]
    return document

"""Reads YAML and JSON files, in any Unicode encoding and gzipped or not."""

import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any

from registry.errors import InputError, SchemaError, located
from registry.formats.json_text import parse_json
from registry.formats.limits import MAX_TEXT_CHARACTERS

GZIP_MAGIC = b"\x1f\x8b"
_STARTS_AS_JSON = re.compile(r'\s*+(?:/[/*]|(?:\[\s*+)*+(?:\{\s*+(?:["}]|/[/*])|"[^"\n]*"\s*(?:[,\]]|\Z)))')


class MissingFileError(InputError):
    """There is no file at the path."""


def read_document(path: Path) -> Any:
    """Parse a YAML or JSON file. Return None if it is empty."""
    return document_from_bytes(read_bytes(path), str(path))


def document_from_bytes(data: bytes, name: str) -> Any:
    """Parse the content of a YAML or JSON file. Errors start with `name`."""
    with located(name, InputError):
        return parse_document(decode_text(data))


def read_bytes(path: Path) -> bytes:
    """Read and unzip a file. Stop one byte past `MAX_TEXT_CHARACTERS`, so that the caller can refuse it."""
    try:
        with path.open("rb") as file:
            return unzipped(file.read(MAX_TEXT_CHARACTERS + 1), str(path))
    except FileNotFoundError:
        raise MissingFileError(f"{path}: there is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def unzipped(data: bytes, name: str) -> bytes:
    if not data.startswith(GZIP_MAGIC):
        return data
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_TEXT_CHARACTERS + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is damaged or cut short. Copy the file again.") from None


def decode_text(data: bytes) -> str:
    """Return UTF-8, UTF-16 or UTF-32 bytes as text, with every line ending as a line feed."""
    if len(data) > MAX_TEXT_CHARACTERS:
        raise SchemaError(f"the file is larger than {MAX_TEXT_CHARACTERS:,} bytes. Is it the right one?")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        name = encoding.removesuffix("-sig").upper()
        raise SchemaError(f"line {line}: this is not {name} text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def starts_as_json(text: str) -> bool:
    return _STARTS_AS_JSON.match(text) is not None


def parse_document(text: str) -> Any:
    """Parse YAML or JSON. Text that starts like JSON must be JSON, since YAML would misread some typos."""
    text = text.removeprefix("\ufeff")
    if not starts_as_json(text):
        from registry.formats.yaml_text import parse_yaml  # JSON files need not wait for PyYAML to load

        return parse_yaml(text)
    document = parse_json(text)
    if isinstance(document, dict) and isinstance(document.get("version"), float):
        document["version"] = json.loads(text, parse_float=str)["version"]
    return document

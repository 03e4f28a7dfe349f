"""Reads schema files. Their format is told by content, never by name."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from registry.documents import decode_text, parse_document, read_bytes, starts_as_json
from registry.errors import SchemaError
from registry.formats.detect import detect_format
from registry.formats.field_list import read_field_list
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

_AVRO_CONTAINER = b"Obj\x01"


def load_schema(path: str | Path) -> Schema:
    """Reads an Avro schema or container file, a JSON Schema (as JSON or YAML) or a field list."""
    return schema_from_bytes(read_bytes(Path(path)), str(path))


def load_source(path: str | Path, *, check: bool = True) -> SchemaSource:
    """A schema file, as a registry would hold it. One with references can be checked only there."""
    data = read_bytes(Path(path))
    with _naming(str(path)):
        text = _text(data)
        source = _source(parse_document(text))
        if source is None:
            raise SchemaError("a registry cannot hold a field list. Give an Avro schema or a JSON Schema.")
        if check:
            read_source(source)
    # Written anew, 0.00 would be 0.0, and the schema another one than that which producers send.
    return SchemaSource(source.schema_type, text) if starts_as_json(text) else source


def load_document(path: str | Path) -> Any:
    """A schema file's JSON values, unchecked."""
    data = read_bytes(Path(path))
    with _naming(str(path)):
        return parse_document(_text(data))


def load_schema_text(path: str | Path) -> str:
    """A checked schema file's text, which `parse_schema` reads as `load_schema` does the file."""
    data = read_bytes(Path(path))
    schema_from_bytes(data, str(path))
    return _text(data)


def schema_from_bytes(data: bytes, name: str) -> Schema:
    """Reads a schema file's content. Errors start with `name`."""
    with _naming(name):
        text = _text(data)
    return parse_schema(text, name)


def parse_schema(text: str, name: str = "the schema") -> Schema:
    """Reads schema text in any format. Errors start with `name`."""
    with _naming(name):
        document = parse_document(text)
        source = _source(document)
        return read_field_list(document) if source is None else read_source(source)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"{name}: {error}") from None


def _source(document: Any) -> SchemaSource | None:
    schema_type = detect_format(document)
    if schema_type == "FIELDS":
        return None
    return SchemaSource(schema_type, json.dumps(document, ensure_ascii=False, separators=(",", ":")))


def _text(data: bytes) -> str:
    return decode_text(_container_schema(data) if data.startswith(_AVRO_CONTAINER) else data)


def _container_schema(data: bytes) -> bytes:
    """Only the header is read, so the file's codec and size do not matter."""
    import fastavro  # slow to load, and only container files need it

    try:
        header: Any = fastavro.schemaless_reader(
            io.BytesIO(data[len(_AVRO_CONTAINER) :]), {"type": "map", "values": "bytes"}
        )
        return bytes(header["avro.schema"])
    except (EOFError, LookupError, ValueError, OverflowError, MemoryError):
        raise SchemaError(
            "the Avro container's header is damaged or cut short. Copy the file again."
        ) from None

"""Reads the schema file that `format: {bare: FILE}` names."""

from collections.abc import Mapping

from msgspec.structs import replace

from gate.config.errors import ConfigError
from gate.config.settings import BareFormat, StreamSettings
from registry.errors import InputError, SchemaError, located
from registry.files import detect_odcs, detect_source, read_schema_text
from registry.formats.base import find_format
from registry.formats.protobuf.format import PROTOBUF
from registry.formats.read import read_source, records_in
from registry.formats.source import SchemaSource


def read_bare_files(streams: Mapping[str, StreamSettings]) -> None:
    """Give each stream's `format` the schema in its file."""
    for name, settings in streams.items():
        if isinstance(bare := settings.format, BareFormat):
            try:
                bare._source = read_bare(bare.bare, bare.message)
            except InputError as error:
                raise ConfigError(("streams", name, "format"), str(error)) from None


def read_bare(path: str, message: str | None) -> SchemaSource:
    """Return the file's schema. That of a `.proto` file names its message, since no index will."""
    text = read_schema_text(path)
    with located(path):
        if (source := detect_source(text)) is None:
            noun = "an ODCS contract" if detect_odcs(text) else "a field list"
            raise SchemaError(f"{noun} does not say how values are encoded. Give a Protobuf or Avro schema.")
        format_ = find_format(source.schema_type)
        if source.schema_type == PROTOBUF:
            source = replace(source, message=message or source.message)
            if (name := format_.record_name(source)) is None:
                raise SchemaError("it defines no message.")
            source = replace(source, message=name)
        elif message:
            source = _record(source, message)
        read_source(source)
    return source


def _record(source: SchemaSource, wanted: str) -> SchemaSource:
    format_ = find_format(source.schema_type)
    for each in records_in(source):
        if (name := format_.record_name(each)) and wanted in (name, name.rpartition(".")[2]):
            return each
    raise SchemaError(f"it is not the record `{wanted}`, nor a union with it. Correct or remove `message`.")

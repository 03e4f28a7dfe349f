"""Turns messages into the bytes of an archive file, and back. No I/O."""

from base64 import b64encode

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Version 2 adds `_SHIFT_KEY`. A file that needs none is still written as version 1.
NEWEST_VERSION = 2

_VERSION_KEY = b"driftgate.archive.version"
_SHIFT_KEY = b"driftgate.archive.serial-shift"


class NewerFormat(Exception):
    def __init__(self, version: int) -> None:
        self.version = version


class Draft:
    """An archive file whose messages are compressed, and whose footer is not written yet.

    A worker compresses before it locks the stream, and learns the true serial numbers only afterwards.
    """

    def __init__(self, messages: pa.Table) -> None:
        schema = _with_version(messages.schema, 1)
        deltas = [f.name for f in schema if pa.types.is_integer(f.type) or pa.types.is_timestamp(f.type)]
        self.records = messages.num_rows
        self._content = pa.BufferOutputStream()
        # Files are read whole, and payloads seldom repeat, so statistics and dictionaries would be wasted.
        self._writer = pq.ParquetWriter(
            self._content,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=[field.name for field in schema if pa.types.is_dictionary(field.type)],
            write_statistics=False,
            write_page_checksum=True,
            column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
        )
        self._writer.write_table(messages.replace_schema_metadata(schema.metadata))

    def finish(self, shift: int = 0) -> pa.Buffer:
        """Write the footer and return the file's bytes. Readers add `shift` to each serial number."""
        if shift:
            # Release 0.1.0 looks for the version in the Arrow schema, which the footer has under its own key.
            schema = b64encode(_with_version(self._writer.schema, 2).serialize())
            footer = {
                _VERSION_KEY: "2",
                _SHIFT_KEY: str(shift),
                b"ARROW:schema": schema,
            }
            self._writer.add_key_value_metadata(footer)
        self._writer.close()
        return self._content.getvalue()


def _with_version(schema: pa.Schema, version: int) -> pa.Schema:
    return schema.with_metadata({**(schema.metadata or {}), _VERSION_KEY: str(version)})


def decode(content: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    footer = file.metadata.metadata or {}
    if _VERSION_KEY not in footer:
        raise ValueError("it has no format version")
    if (version := int(footer[_VERSION_KEY])) > NEWEST_VERSION:
        raise NewerFormat(version)
    metadata = {key: each for key, each in (file.schema_arrow.metadata or {}).items() if key != _VERSION_KEY}
    messages = file.read(use_threads=False).replace_schema_metadata(metadata or None)
    if shift := int(footer.get(_SHIFT_KEY, 0)):
        at = messages.schema.get_field_index("serial")
        return messages.set_column(at, messages.field(at), pc.add(messages["serial"], shift))
    return messages

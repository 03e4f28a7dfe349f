"""Tells which message of a Protobuf file each payload is."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.framing import Group, Unframed
from gate.model.messages import Rows
from gate.schemas.cache import WriterSchema
from registry.formats.protobuf.format import PROTOBUF


def has_message_indexes(writer: WriterSchema) -> bool:
    """Tell whether a schema is a whole Protobuf file, so that each payload must say which message it is."""
    return writer.source.schema_type == PROTOBUF and writer.source.message is None


def split_by_message(file: WriterSchema, group: Group) -> Iterator[Group]:
    """Split a group by its message indexes, and take them off the payloads."""
    tails = None if group.header_tail is None else pa.repeat(pa.scalar(group.header_tail), len(group.rows))
    for name, own, payloads in by_message(file, group.payloads, tails):
        yield Group(group.schema if name else Unframed.BAD_INDEXES, group.rows[own], payloads, message=name)


def by_message(
    file: WriterSchema, payloads: pa.Array, header_tails: pa.Array | None
) -> Iterator[tuple[str | None, Rows, pa.Array]]:
    """Yield each message's full name, with the positions of its payloads and those without their indexes.

    The indexes are in `header_tails` if the schema's id came in a header. The name is None if they are wrong.
    """
    from gate.decode.protobuf.indexes import read_indexes  # These need the extra.
    from registry.formats.protobuf.linker import compile_source

    in_header = header_tails is not None
    framed = header_tails if in_header else payloads
    for message, own, length in read_indexes(compile_source(file.source), framed, in_header=in_header):
        some = payloads if len(own) == len(payloads) else payloads.take(own)
        yield (
            message.full_name if message else None,
            own,
            some if in_header else pc.binary_slice(some, length, 2**31 - 1),
        )

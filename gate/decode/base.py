"""What the pipeline needs of a wire format's decoder."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from registry.model.schema import Schema


@dataclass(frozen=True)
class Decoded:
    """The values of some payloads, and the reason for each payload, by index, that was `rejected`.

    A format whose schema fixes every type fills `columns`: an array for each of the schema's leaves, null
    in rejected rows. One whose payloads may have undeclared fields, such as JSON, gives the parsed
    `records` instead, and the pipeline infers their columns.

    `misfits` are well-formed values that their array's type cannot hold, such as a time of 37 hours. They
    are given by path and index, as JSON would have them, and are null in `columns`.

    `gate_columns` are the gate's own columns that come from an envelope, by name.
    """

    columns: dict[str, pa.Array] = field(default_factory=dict)
    rejected: dict[int, str] = field(default_factory=dict)
    records: list[Any] | None = None
    misfits: dict[str, dict[int, Any]] = field(default_factory=dict)
    gate_columns: dict[str, pa.Array] = field(default_factory=dict)


class Decoder(Protocol):
    """Decodes the payloads of one writer schema. It does no I/O, and threads may share it.

    `chunk_size` is the most payloads to give `decode` at once, or None for no limit.
    """

    chunk_size: int | None

    def decode(self, payloads: pa.Array, json_paths: frozenset[str]) -> Decoded:
        """Decode a binary array without nulls. A bad payload is rejected alone, and raises nothing.

        Whatever lies at one of `json_paths` becomes one column of JSON text.
        """

    def read_as(self, schema: Schema) -> "Decoder":
        """Return a decoder for this writer schema with some of its Kafka Connect values left encoded."""

    def to_texts(self, payloads: pa.Array) -> pa.Array:
        """Return keys or samples as text: a string as itself, else as JSON. Null if one does not decode."""

"""Parses JSON messages, and validates them against their JSON Schema if they name one."""

from typing import Any

import pyarrow as pa

from gate.decode.base import Decoded
from gate.decode.json.parse import UNREADABLE, decode_exactly, parse
from registry.formats.source import SchemaSource


class JsonDecoder:
    """The `Decoder` for a JSON Schema. Without a `source` it takes plain JSON, which must be objects."""

    # Parsed records take ten times their text's memory. This many stay in the processor's cache.
    chunk_size: int | None = 1_000

    def __init__(self, source: SchemaSource | None = None) -> None:
        self._validator = None
        if source:
            from registry.formats.json_schema.validator import build_validator  # slow to load

            self._validator = build_validator(source)

    def decode(
        self, payloads: pa.Array, json_paths: frozenset[str] = frozenset(), exact: bool = False
    ) -> Decoded:
        records, rejected = parse(payloads.to_pylist(), exact=exact)
        if self._validator:
            invalid = {row: why for row, record in enumerate(records) if (why := self._why_invalid(record))}
        else:
            others = [row for row, record in enumerate(records) if type(record) is not dict]
            invalid = dict.fromkeys(others, "the JSON value is not an object")
        return Decoded(rejected=invalid | rejected, records=records)

    def to_text(self, payload: bytes) -> str | None:
        try:
            value = decode_exactly(payload)
            return value if isinstance(value, str) else payload.decode()
        except UNREADABLE:
            return None

    def _why_invalid(self, record: Any) -> str | None:
        assert self._validator
        try:
            if self._validator.is_valid(record):
                return None
            error = next(self._validator.iter_errors(record))
        except (ValueError, StopIteration) as failure:  # The record is nested too deeply for the validator.
            return str(failure) or "it is not valid"
        return f"at /{'/'.join(map(str, error.instance_path))}: {error.message}"

"""Parses JSON messages, and validates them against their JSON Schema if they name one."""

import base64
import math
import sys
from contextlib import suppress
from typing import Any

import pyarrow as pa

from gate.decode.base import Decoded
from gate.decode.json.columns import slots
from gate.decode.json.numbers import NonFinite, scaled_number
from gate.decode.json.parse import UNREADABLE, as_printed_float, decode_exactly, parse
from registry.formats import connect
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.schema import Schema, walk
from registry.model.types import Decimal


class JsonDecoder:
    """The `Decoder` for a JSON Schema. Without a `source` it takes plain JSON, which must be objects."""

    # Parsed records take ten times their text's memory. This many stay in the processor's cache.
    chunk_size: int | None = 1_000

    def __init__(self, source: SchemaSource | None = None) -> None:
        self._validator = None
        self._decimals: list[tuple[list[str | paths.Inside], int]] = []
        if source:
            from registry.formats.json_schema.validator import build_validator  # slow to load

            self._validator = build_validator(source)
            fields = walk(read_source(source).root) if connect.DECIMAL in repr(source) else ()
            self._decimals = [
                ([paths.Inside.ITEMS, *paths.steps(path)], each.type.scale)
                for path, each in fields
                if each.encoded and isinstance(each.type, Decimal)
            ]

    def decode(self, payloads: pa.Array, json_paths: frozenset[str] = frozenset()) -> Decoded:
        records, rejected = parse(payloads)
        self._read_base64_decimals(records)
        if self._validator:
            invalid = {row: why for row, record in enumerate(records) if (why := self.why_invalid(record))}
        else:
            others = [row for row, record in enumerate(records) if type(record) is not dict]
            invalid = dict.fromkeys(others, "the JSON value is not an object")
        return Decoded(rejected=invalid | rejected, records=records)

    def valid(self, payloads: pa.Array) -> list[bool]:
        """Tell which payloads `decode` would accept, without finding out why the others fail."""
        assert self.chunk_size
        found = []
        for start in range(0, len(payloads), self.chunk_size):
            records, rejected = parse(payloads[start : start + self.chunk_size])
            self._read_base64_decimals(records)
            found += [row not in rejected and self._is_valid(each) for row, each in enumerate(records)]
        return found

    def read_as(self, schema: Schema) -> "JsonDecoder":
        """Return this decoder, since parsed records have every value as it was encoded."""
        return self

    def to_texts(self, payloads: pa.Array) -> pa.Array:
        return pa.array(map(_to_text, payloads.to_pylist()), pa.string(), size=len(payloads))

    def why_invalid(self, record: Any) -> str | None:
        """Return where and how a parsed record first breaks the schema, or None if it is valid."""
        try:
            with suppress(ValueError):
                if self._validator and self._validator.is_valid(record):
                    return None
            return self._first_error(_as_floats(record))
        except (*UNREADABLE, StopIteration) as failure:  # The record is nested too deeply for the validator.
            return str(failure) or "it is not valid"

    def _is_valid(self, record: Any) -> bool:
        assert self._validator
        with suppress(*UNREADABLE):
            return self._validator.is_valid(_as_floats(record))
        return False

    def _read_base64_decimals(self, records: list[Any]) -> None:
        """Kafka Connect's converter may write a decimal in base64, although its schema says `number`."""
        for route, scale in self._decimals:
            for holder, key in slots(records, route):
                if type(holder[key]) is str:
                    with suppress(ValueError):
                        holder[key] = scaled_number(base64.b64decode(holder[key], validate=True), scale)

    def _first_error(self, record: Any) -> str | None:
        assert self._validator
        if self._validator.is_valid(record):
            return None
        error = next(self._validator.iter_errors(record))
        return f"at /{'/'.join(map(str, error.instance_path))}: {error.message}"


def _to_text(payload: bytes) -> str | None:
    try:
        value = decode_exactly(payload)
        return value if isinstance(value, str) else payload.decode()
    except UNREADABLE:
        return None


def _as_floats(value: Any) -> Any:
    """Return a value for the validator, with printed floats as floats, and `NaN` and infinity made finite."""
    match value:
        case NonFinite():
            return 0.5 if math.isnan(value) else math.copysign(sys.float_info.max, value)
        case dict():
            return {key: _as_floats(each) for key, each in value.items()}
        case list():
            return list(map(_as_floats, value))
        case _:
            return as_printed_float(value)

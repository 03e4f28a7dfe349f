"""Turns the Kafka Connect values in JSON records into the numbers and times that they stand for."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from gate.decode.json.numbers import scaled_number
from gate.decode.json.times import count_text
from gate.transform.mappings import slots
from registry.model import paths
from registry.model.types import Date, Field, Integer, Record, Time, Timestamp


def decode_connect_values(records: list[Any], fields: Iterable[tuple[str, Field]]) -> None:
    """Replace each field's values in place. One that is not encoded as its type says stays, to be judged."""
    for path, field in fields:
        for holder, key in slots(records, [paths.Inside.ITEMS, *paths.steps(path)]):
            holder[key] = _decoded(holder[key], field)


def _decoded(value: Any, field: Field) -> Any:
    match value:
        case int() if isinstance(field.type, Date | Time | Timestamp) and _is_count(value, field):
            return count_text(value, field.type)
        case {"scale": int(scale), "value": str(digits)} if (
            isinstance(field.encoded, Record) and len(value) == 2
        ):
            with suppress(ValueError):
                return scaled_number(base64.b64decode(digits, validate=True), scale)
    return value


def _is_count(value: int, field: Field) -> bool:
    return type(value) is int and isinstance(field.encoded, Integer) and -(2**63) <= value < 2**63

"""Turns the Kafka Connect values in JSON records into the numbers and times that they stand for."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from gate.decode.json.columns import slots
from gate.decode.json.numbers import scaled_number
from gate.decode.json.times import count_text
from gate.model.casts import number_text
from registry.model import paths
from registry.model.types import Binary, Date, Decimal, Field, Integer, Record, String, Time, Timestamp

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)")
_ANY_SCALE = Field("", String(), encoded=Record(()))


def decode_connect_values(records: list[Any], fields: Iterable[tuple[str, Field]]) -> None:
    """Replace each field's values in place. One that is not encoded as its type says stays, to be judged."""
    for path, field in fields:
        for holder, key in slots(records, [paths.Inside.ITEMS, *paths.steps(path)]):
            holder[key] = _decoded(holder[key], field)


def decode_variable_scale_decimals(rows: list[Any], declared: Mapping[str, Field]) -> None:
    """Decode each column of Debezium's rows that is a scale and digits, unless it is declared a record."""
    for row in filter(None, rows):
        for name in [name for name, value in row.items() if type(value) is dict]:
            field = declared.get(paths.child(paths.ROOT, name), _ANY_SCALE)
            if (
                not isinstance(field.type, Record)
                and (number := _decoded(row[name], _ANY_SCALE)) is not row[name]
            ):
                row[name] = number_text(number) if isinstance(field.type, String) else number


def take_base64_decimals(
    records: list[Any], fields: Iterable[tuple[str, Field]]
) -> Iterator[tuple[int, str, str]]:
    """Replace with null each decimal that may be base64. Yield its record's index, its path and its text.

    Four digits are base64 too. Written out, a decimal that has a scale has a point, which base64 never has.
    """
    for path, field in fields:
        assert isinstance(field.type, Decimal)
        steps = paths.steps(path)
        for index, record in enumerate(records):
            for holder, key in slots(record, steps):
                text = holder[key]
                if type(text) is str and _BASE64.fullmatch(text) and (field.type.scale or not text.isdigit()):
                    holder[key] = None
                    yield index, path, text


def _decoded(value: Any, field: Field) -> Any:
    match value:
        case int() if isinstance(field.type, Date | Time | Timestamp) and _is_count(value, field):
            return count_text(value, field.type)
        case str() if isinstance(field.type, Binary):
            with suppress(ValueError):
                return base64.b64decode(value, validate=True)
        case {"scale": int(scale), "value": str(digits)} if (
            isinstance(field.encoded, Record) and len(value) == 2
        ):
            with suppress(ValueError):
                return scaled_number(base64.b64decode(digits, validate=True), scale)
    return value


def _is_count(value: int, field: Field) -> bool:
    return type(value) is int and isinstance(field.encoded, Integer) and -(2**63) <= value < 2**63

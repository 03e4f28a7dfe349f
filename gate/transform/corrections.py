"""Converts the values that a person has declared to be in another unit."""

import decimal
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

import pyarrow as pa

from gate.decode.json.columns import slots
from gate.decode.json.parse import decode_exactly, encode
from gate.decode.json.values import Unrepresentable, as_number
from gate.model.columns import item_type
from gate.model.correction import Correction
from gate.model.shape import Column, Shape
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import FLOAT64, Decimal, Float, Integer, Json, List, String, Timestamp, Type

_MICROSECONDS_AN_HOUR = 3_600_000_000
_FIRST, _LAST = (int(datetime(*day, tzinfo=UTC).timestamp()) * 10**6 for day in ((1, 1, 1), (9999, 12, 31)))
_ISO_MINUTE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_LARGEST_FLOAT = {32: 3.4e38, 64: 1.797e308}


def column_of(path: str, shape: Shape, *, or_text: bool) -> Column | None:
    """Return the column that has the numbers or the times at a path, if any. With `or_text`, text will do."""
    steps = paths.steps(path)
    holders = (paths.join(steps[:end]) for end in range(len(steps), 0, -1))
    column = next((shape.by_path[each] for each in holders if each in shape.by_path), None)
    if column is None or isinstance(column.type, Json):
        return column if column and column.path != path else None
    if isinstance(column.type, List):
        fits = path == paths.child(column.path, Inside.ITEMS)
        return column if fits and isinstance(item_type(column.type), Integer | Float | Decimal) else None
    is_text = or_text and isinstance(column.type, String)
    fits = is_text or isinstance(column.type, Integer | Float | Decimal | Timestamp)
    return column if fits and column.path == path else None


def converted(values: pa.Array, column: Column, correction: Correction) -> tuple[pa.Array, list[int]]:
    """Return the converted values, and the indexes of those that the column cannot hold, which are null."""
    conversion, inside = (
        _Conversion(correction),
        paths.steps(correction.path)[len(paths.steps(column.path)) :],
    )
    is_time = isinstance(column.type, Timestamp)
    results, refused = [], []
    for index, value in enumerate((values.cast(pa.int64()) if is_time else values).to_pylist()):
        try:
            results.append(conversion.of(value, column.type, inside))
        except Unrepresentable:
            results.append(None)
            refused.append(index)
    return pa.array(results, pa.int64() if is_time else values.type).cast(values.type), refused


class _Conversion:
    def __init__(self, correction: Correction) -> None:
        self._factor, self._added = Fraction(correction.factor), Fraction(correction.added)
        self._rounds = correction.rounds

    def of(self, value: Any, type_: Type, inside: Sequence[str | Inside] = ()) -> Any:
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            return value
        match type_:
            case List(item):
                return [self.of(each, item.type) for each in value]
            case Json():
                return self._of_json(value, inside)
            case String():
                return self._of_text(value)
            case Timestamp():
                return _within(self._whole(value + self._added * _MICROSECONDS_AN_HOUR), _FIRST, _LAST)
        exact = Fraction(as_number(value)) * self._factor + self._added
        match type_:
            case Integer(bits):
                return _within(self._whole(exact), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
            case Decimal(precision, scale):
                digits = _within(self._whole(exact * 10**scale), 1 - 10**precision, 10**precision - 1)
                return decimal.Decimal(f"{digits}e{-scale}")
            case Float(bits) if abs(exact) < _LARGEST_FLOAT[bits]:
                return float(exact)
        raise Unrepresentable

    def _whole(self, exact: Fraction) -> int:
        if exact.denominator != 1 and not self._rounds:
            raise Unrepresentable
        return round(exact)

    def _of_text(self, text: str) -> str:
        """Move an ISO time. Its seconds and its zone stay as they were written."""
        minutes = self._added * 60
        if _ISO_MINUTE.match(text) and minutes.denominator == 1:
            with suppress(ValueError, OverflowError):
                moved = datetime.fromisoformat(text[:16]) + timedelta(minutes=int(minutes))
                return moved.isoformat(text[10], "minutes") + text[16:]
        raise Unrepresentable

    def _of_json(self, text: str, inside: Sequence[str | Inside]) -> str:
        value = decode_exactly(text.encode())
        for holder, key in slots(value, inside):
            if type(holder[key]) in (int, float, decimal.Decimal):
                result = self.of(holder[key], FLOAT64)
                holder[key] = int(result) if type(holder[key]) is int and result % 1 == 0 else result
        return encode(value).decode()


def _within(value: int, least: int, most: int) -> int:
    if not least <= value <= most:
        raise Unrepresentable
    return value

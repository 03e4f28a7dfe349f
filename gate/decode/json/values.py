"""Converts parsed JSON values to column types exactly, and infers a type for the values that do not fit."""

import decimal
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.json.numbers import NonFinite, nearest_float
from gate.decode.json.parse import encode
from gate.decode.json.times import to_texts, to_times
from gate.model.arrow import arrow_type
from gate.model.casts import MOST_ZEROS, number_text
from gate.model.columns import MAX_DECIMAL_DIGITS, NANOSECOND_DIGITS, STORED_SECOND_DIGITS, list_of
from gate.model.widening import decimal_of
from registry.model.types import (
    FLOAT64,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    Float,
    Integer,
    Json,
    List,
    Record,
    String,
    Time,
    Timestamp,
    Type,
)

_NUMBER = re.compile(r"[+-]?\d{1,80}(\.\d{1,80})?([eE][+-]?\d{1,3})?", re.ASCII)
_SURPLUS_ZEROS = re.compile(r"(\.\d{6,9}?)0+(?!\d)")
# The Python types that Arrow either converts to each column type exactly, or refuses.
_DIRECT: dict[type, set[type]] = {Binary: {bytes}, Boolean: {bool}, Integer: {int}, String: {str}}


class Unrepresentable(Exception):
    """A value cannot be stored exactly."""


def to_arrow(
    values: Sequence[Any], type_: Type, kinds: set[type] | None = None
) -> tuple[pa.Array, list[int]]:
    """Return the values as an array, and the indexes of those that do not fit the type, which are null.

    `kinds` are the values' Python types, if the caller knows them.
    """
    kinds = kinds or set(map(type, values))
    if isinstance(type_, List):
        return _lists(values, type_, only_lists=kinds == {list})
    kinds = kinds - {NoneType}
    try:
        if kinds <= _DIRECT.get(type(type_), {int, float, NonFinite} if type_ == FLOAT64 else set()):
            return pa.array(values, arrow_type(type_)), []
        if kinds <= {str} and isinstance(type_, Date | Time | Timestamp):
            return to_times(pa.array(values, pa.string()), type_), []
        if isinstance(type_, Decimal) and (kinds <= {str} or kinds <= {int, float}):
            return _plain_decimals(pa.array(values, pa.string() if str in kinds else pa.float64()), type_), []
    except (pa.ArrowInvalid, OverflowError):
        pass
    fitted: list[Any] = []
    invalid = []
    for value in values:
        try:
            fitted.append(None if value is None else _fit(value, type_))
        except Unrepresentable:
            invalid.append(len(fitted))
            fitted.append(None)
    if isinstance(type_, Date | Time | Timestamp):
        return to_times(pa.array(fitted, pa.string()), type_), invalid
    return pa.array(fitted, arrow_type(type_)), invalid


def observe(value: Any, column: Type | None = None) -> Type | None:
    """Infer a value's type, or None for null or `[]`. Text may be a decimal or a time if `column` is."""
    match value:
        case bool():
            return Boolean()
        case int() | float() | decimal.Decimal() | str() if isinstance(column, Decimal) and _is_number(value):
            return _digits(as_number(value))
        case int():
            return INT64 if -(2**63) <= value < 2**63 else Decimal(MAX_DECIMAL_DIGITS, 0)
        case float() | decimal.Decimal():
            return FLOAT64
        case str():
            return _temporal_type(value, column) or String()
        case bytes():
            return Binary()
        case dict():
            return Record((), open=True)
        case list():
            return _list_type(value, column)
        case _:
            return None


def as_number(value: Any) -> decimal.Decimal:
    """Return a value as a decimal. A float counts as the shortest decimal that reads back as it."""
    if not _is_number(value):
        raise Unrepresentable
    return decimal.Decimal(repr(value) if isinstance(value, float) else value)


def as_text(value: Any) -> str:
    """Return a string, a boolean or a finite number as a text column holds it."""
    if type(value) is str:
        return value
    if type(value) in (dict, list, bytes, NonFinite):
        raise Unrepresentable
    return number_text(as_number(value) if type(value) is float and math.isfinite(value) else value)


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value))
    if isinstance(value, decimal.Decimal):
        return abs(value.adjusted()) < MOST_ZEROS
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _digits(number: decimal.Decimal) -> Decimal:
    whole, _, fraction = f"{number:f}".lstrip("-").partition(".")
    return decimal_of(len(whole.lstrip("0")), len(fraction.rstrip("0")))


def _fit(value: Any, type_: Type) -> Any:
    kind = type(value)
    match type_:
        case Json():
            with suppress(TypeError, RecursionError):
                return encode(value).decode()
        case Boolean() if kind is bool:
            return value
        case Binary() if kind is bytes:
            return value
        case String():
            return as_text(value)
        case Integer(bits) if kind is not str and -(2 ** (bits - 1)) <= (number := as_number(value)) < 2 ** (
            bits - 1
        ):
            if number == int(number):
                return int(number)
        case Float(bits) if kind in (int, float, decimal.Decimal, NonFinite):
            return _float(value, bits)
        case Decimal():
            return _decimal(as_number(value), type_)
        case Date() | Time() | Timestamp() if kind is str:
            text = _SURPLUS_ZEROS.sub(r"\1", value.upper())
            with suppress(pa.ArrowInvalid):
                to_times(pa.array([text]), type_)
                return text
    raise Unrepresentable


def _float(value: int | float | decimal.Decimal, bits: int) -> float:
    """Return the float nearest to a fraction. An integer must be exact, and no number may overflow."""
    try:
        number = nearest_float(value, bits)
    except OverflowError:
        raise Unrepresentable from None
    if (isinstance(value, int) or math.isinf(number)) and number != value:
        raise Unrepresentable
    return number


def _plain_decimals(numbers: pa.Array, type_: Decimal) -> pa.Array:
    """Convert numbers or texts at once, or raise `ArrowInvalid` if any has an exponent or is long."""
    texts, whole = numbers.cast(pa.string()), type_.integer_digits
    fraction = rf"(\.\d{{1,{type_.scale}}})?" if type_.scale > 0 else ""
    fits = whole > 0 and pc.all(pc.match_substring_regex(texts, rf"\A-?\d{{1,{whole}}}{fraction}\z")).as_py()
    if not fits:
        raise pa.ArrowInvalid
    return texts.cast(arrow_type(type_))


def _decimal(number: decimal.Decimal, type_: Decimal) -> decimal.Decimal:
    context = decimal.Context(prec=type_.precision, traps=[decimal.Inexact, decimal.InvalidOperation])
    try:
        return number.quantize(decimal.Decimal(1).scaleb(-type_.scale), context=context)
    except decimal.DecimalException:
        raise Unrepresentable from None


def _temporal_type(text: str, column: Type | None) -> Type | None:
    """Return the time or timestamp type of a text, but only if its column has such a type."""
    if not isinstance(column, Time | Timestamp):
        return None
    for digits in (STORED_SECOND_DIGITS, NANOSECOND_DIGITS):
        zoned = [Timestamp(digits, True), Timestamp(digits, False)]
        for candidate in [Time(digits)] if isinstance(column, Time) else zoned:
            if not to_arrow([text], candidate)[1]:
                return candidate
    return None


def _list_type(items: list[Any], column: Type | None) -> Type | None:
    """Infer a list's type: a native list if its items are scalars of one type, else JSON."""
    item_column = column.item.type if isinstance(column, List) else None
    if any(isinstance(item, dict | list) for item in items):
        return Json()
    types = {type_ for item in items if (type_ := observe(item, item_column))}
    if types and all(isinstance(each, Decimal) for each in types):
        decimals = [each for each in types if isinstance(each, Decimal)]
        types = {decimal_of(max(d.integer_digits for d in decimals), max(d.scale for d in decimals))}
    if types == {INT64, FLOAT64} and not to_arrow(items, FLOAT64)[1]:
        types = {FLOAT64}
    if not types:
        return Json() if column or items else None
    return list_of(types.pop()) if len(types) == 1 else Json()


def _lists(values: Sequence[Any], type_: List, *, only_lists: bool) -> tuple[pa.Array, list[int]]:
    lists = values if only_lists else [value if type(value) is list else () for value in values]
    offsets = pa.array(accumulate(map(len, lists), initial=0), pa.int32())
    items, invalid_items = to_arrow(list(chain.from_iterable(lists)), type_.item.type)
    if pa.types.is_struct(items.type):
        items = to_texts(items).cast(arrow_type(type_.item.type))
    if only_lists and not invalid_items:
        return pa.ListArray.from_arrays(offsets, items, arrow_type(type_)), []
    invalid = {row for row, value in enumerate(values) if value is not None and type(value) is not list}
    if invalid_items:
        invalid.update((offsets.to_numpy().searchsorted(invalid_items, side="right") - 1).tolist())
    missing = pa.array([value is None or row in invalid for row, value in enumerate(values)], pa.bool_())
    return pa.ListArray.from_arrays(offsets, items, arrow_type(type_), mask=missing), sorted(invalid)

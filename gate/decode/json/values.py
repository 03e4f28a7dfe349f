"""Parsed JSON values against column types: which fit exactly, and what type the others would need."""

import decimal
import math
import re
from collections.abc import Sequence
from itertools import accumulate, chain
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.json.parse import encode
from gate.model.arrow import arrow_type
from gate.model.casts import number_text
from gate.model.columns import MAX_DECIMAL_DIGITS, NANOSECOND_DIGITS, STORED_SECOND_DIGITS, list_of
from gate.model.widening import decimal_of
from registry.model.types import (
    FLOAT64,
    INT64,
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
_SURPLUS_ZEROS = re.compile(r"(\.\d{6})0+(?!\d)")
# Python's types that Arrow converts exactly, or else refuses.
_DIRECT: dict[type, set[type]] = {Boolean: {bool}, Integer: {int}, String: {str}}


class Unrepresentable(Exception):
    """A value cannot be stored exactly."""


def to_arrow(
    values: Sequence[Any], type_: Type, kinds: set[type] | None = None
) -> tuple[pa.Array, list[int]]:
    """The values as a column, and the indexes of those that do not fit, which are null in it.

    `kinds` are the values' Python types, if the caller knows them.
    """
    kinds = kinds or set(map(type, values))
    if isinstance(type_, List):
        return _lists(values, type_, only_lists=kinds == {list})
    kinds = kinds - {NoneType}
    try:
        if kinds <= _DIRECT.get(type(type_), {int, float} if type_ == FLOAT64 else set()):
            return pa.array(values, arrow_type(type_)), []
        if kinds == {str} and isinstance(type_, Date | Time | Timestamp):
            return _moments(pa.array(values, pa.string()), type_), []
    except (pa.ArrowInvalid, OverflowError):
        pass
    fitted: list[Any] = []
    unfit = []
    for value in values:
        try:
            fitted.append(None if value is None else _fit(value, type_))
        except Unrepresentable:
            unfit.append(len(fitted))
            fitted.append(None)
    return pa.array(fitted, arrow_type(type_)), unfit


def observe(value: Any, column: Type | None = None) -> Type | None:
    """The type that a value shows, or None if it shows none. `column` says how to read a number or a text."""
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
            return _moment_type(value, column) or String()
        case dict():
            return Record((), open=True)
        case list():
            return _list_type(value, column)
        case _:
            return None


def as_number(value: Any) -> decimal.Decimal:
    """A float counts as the shortest decimal that denotes it."""
    if not _is_number(value):
        raise Unrepresentable
    return decimal.Decimal(repr(value) if isinstance(value, float) else value)


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value))
    if isinstance(value, decimal.Decimal):
        return abs(value.adjusted()) < 400
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _digits(number: decimal.Decimal) -> Decimal:
    whole, _, fraction = f"{number:f}".lstrip("-").partition(".")
    return decimal_of(len(whole.lstrip("0")), len(fraction.rstrip("0")))


def _fit(value: Any, type_: Type) -> Any:
    kind = type(value)
    match type_:
        case Json():
            return encode(value).decode()
        case Boolean() if kind is bool:
            return value
        case String() if kind not in (dict, list):
            return value if kind is str else number_text(value)
        case Integer(bits) if kind is not str and (number := as_number(value)) == int(number):
            # A float this large has lost digits already.
            if -(2 ** (bits - 1)) <= number < 2 ** (bits - 1) and (kind is not float or abs(value) < 2**53):
                return int(number)
        case Float() if kind is float or (kind is not str and _is_number(value)):
            return _float(value, type_)
        case Decimal():
            return _decimal(as_number(value), type_)
        case Date() | Time() | Timestamp() if kind is str:
            try:
                return _moments(pa.array([_SURPLUS_ZEROS.sub(r"\1", value.upper())]), type_)[0]
            except pa.ArrowInvalid:
                pass
    raise Unrepresentable


def _float(value: int | float | decimal.Decimal, type_: Float) -> float:
    try:
        number = float(value)
    except OverflowError:
        raise Unrepresentable from None
    if isinstance(value, int) and number != value:
        raise Unrepresentable
    if not isinstance(value, float) and math.isinf(number):
        raise Unrepresentable
    if type_.bits == 32 and math.isfinite(number) and pa.scalar(number, pa.float32()).as_py() != number:
        raise Unrepresentable
    return number


def _decimal(number: decimal.Decimal, type_: Decimal) -> decimal.Decimal:
    context = decimal.Context(prec=type_.precision, traps=[decimal.Inexact, decimal.InvalidOperation])
    try:
        return number.quantize(decimal.Decimal(1).scaleb(-type_.scale), context=context)
    except decimal.DecimalException:
        raise Unrepresentable from None


def _moments(texts: pa.Array, type_: Date | Time | Timestamp) -> pa.Array:
    """Arrow refuses surplus digits, and a zone that is missing or unexpected."""
    if isinstance(type_, Time):
        on_a_day = pc.binary_join_element_wise("1970-01-01T", texts, "")
        return _moments(on_a_day, Timestamp(type_.digits, zoned=False)).cast(arrow_type(type_))
    return texts.cast(arrow_type(type_))


def _moment_type(text: str, column: Type | None) -> Type | None:
    """Only a column of times makes a text one."""
    if not isinstance(column, Time | Timestamp):
        return None
    for digits in (STORED_SECOND_DIGITS, NANOSECOND_DIGITS):
        zoned = [Timestamp(digits, True), Timestamp(digits, False)]
        for candidate in [Time(digits)] if isinstance(column, Time) else zoned:
            if not to_arrow([text], candidate)[1]:
                return candidate
    return None


def _list_type(items: list[Any], column: Type | None) -> Type | None:
    """Scalars of one kind make a native list. Anything else keeps its form only as JSON."""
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
        return Json() if column else None
    return list_of(types.pop()) if len(types) == 1 else Json()


def _lists(values: Sequence[Any], type_: List, *, only_lists: bool) -> tuple[pa.Array, list[int]]:
    lists = values if only_lists else [value if type(value) is list else () for value in values]
    offsets = pa.array(accumulate(map(len, lists), initial=0), pa.int32())
    items, unfit_items = to_arrow(list(chain.from_iterable(lists)), type_.item.type)
    if only_lists and not unfit_items:
        return pa.ListArray.from_arrays(offsets, items, arrow_type(type_)), []
    unfit = {row for row, value in enumerate(values) if value is not None and type(value) is not list}
    if unfit_items:
        unfit.update((offsets.to_numpy().searchsorted(unfit_items, side="right") - 1).tolist())
    missing = pa.array([value is None or row in unfit for row, value in enumerate(values)], pa.bool_())
    return pa.ListArray.from_arrays(offsets, items, arrow_type(type_), mask=missing), sorted(unfit)

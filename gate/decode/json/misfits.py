"""Tells which JSON values may not have the column that they ask for, and why."""

import math
from typing import Any

import msgspec

from gate.decode.json.numbers import NonFinite
from gate.decode.json.parse import encode
from gate.decode.json.times import ZONE_CAUSES, why_no_time
from gate.decode.json.values import as_text, to_arrow
from gate.model.columns import has_nanoseconds, item_type
from gate.model.widening import join
from registry.model.types import (
    Date,
    Decimal,
    Float,
    Json,
    List,
    Record,
    String,
    Time,
    Timestamp,
    Type,
    describe,
)
from registry.wording import with_article

_encode_non_finite = msgspec.json.Encoder(
    decimal_format="number", enc_hook=lambda number: msgspec.Raw(str(number))
).encode


def why_unstorable(path: str, value: Any, needed: Type, column: Type | None, *, declared: bool) -> str | None:
    """Return why a value must be set aside, or None if the policies may judge the type that it `needed`.

    `column` is the type that it does not fit, if there is a column, and `declared` whether a person chose it.
    """
    joined = join(column, needed) if column else needed
    old, new = column and item_type(column), joined and item_type(joined)
    if not isinstance(old or new, Float) and _has_non_finite(value):
        return f"`{path}` has NaN or Infinity, which only a float column can hold"
    if column is None:
        return why_not(path, value, needed) if _overflows(value, needed) else None
    reason = why_not(path, value, column)
    if declared and isinstance(new, String) and not isinstance(old, String):
        return f"{reason}, which is the field's declared type"
    if isinstance(old, Decimal) and isinstance(new, Decimal) and new.integer_digits < old.integer_digits:
        return f"{reason}, and more decimal places would shrink the column's range"
    if isinstance(joined, List) and new and has_nanoseconds(new):
        return f"{reason}, and a list cannot hold nanoseconds"
    if isinstance(old, Decimal) and isinstance(item_type(needed), Float):
        return reason  # A number is observed as a float here only if its exponent is beyond any decimal.
    return reason if _overflows(value, joined or needed) else None


def why_not(path: str, value: Any, column: Type) -> str:
    """Say that a value does not fit a column, with the cause if it is a date or a time."""
    reason = f"the value of `{path}` is not exactly {with_article(describe(column))}"
    cause = _odd_time(value, column)
    return f"{reason}: it {cause}" if cause else reason


def is_odd_time(value: Any, column: Type) -> bool:
    """Tell whether a value is a time that sources send and that no time column holds, such as `infinity`."""
    return _odd_time(value, column) not in (None, *ZONE_CAUSES)


def text_of(value: Any) -> str | None:
    """Return any value as text: a list or an object as JSON. None if it is nested too deeply for that."""
    if type(value) not in (list, dict):
        return str(value) if isinstance(value, float) and not math.isfinite(value) else as_text(value)
    try:
        return _encode_non_finite(value).decode()
    except RecursionError:
        return None


def has_no_type(value: Any) -> bool:
    """Tell whether a value says nothing of a column's type: a list of nulls, or an object of empty values."""
    if type(value) is not dict:
        return type(value) is list and all(item is None for item in value)
    members = list(value.values())
    for member in members:
        if type(member) is dict:
            members += member.values()
        elif member is not None and member != []:
            return False
    return True


def spelled_out(value: Any) -> Any:
    """Return a value with text in place of `NaN` and the infinities, also among a list's items."""
    if type(value) is list:
        return [str(item) if type(item) is NonFinite else item for item in value]
    return str(value) if type(value) is NonFinite else value


def _odd_time(value: Any, column: Type) -> str | None:
    type_, items = item_type(column), value if type(value) is list else [value]
    if not isinstance(type_, Date | Time | Timestamp):
        return None
    return next(filter(None, (why_no_time(each, type_) for each in items if type(each) is str)), None)


def _has_non_finite(value: Any) -> bool:
    if type(value) not in (list, dict):
        return type(value) is NonFinite
    try:
        encode(value)
    except TypeError:
        return True
    except RecursionError:
        pass
    return False


def _overflows(value: Any, type_: Type) -> bool:
    """Tell whether a number is beyond even the type that it asks for."""
    is_ordinary = type(value) in (float, bool, str) or (type(value) is int and abs(value) <= 2**53)
    if isinstance(type_, Json | Record) or (is_ordinary and not isinstance(type_, Decimal)):
        return False
    return bool(to_arrow([value], type_)[1])

"""Casts Arrow arrays to wider column types. A value that would change is reported, and never rounded."""

import decimal
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.arrow import arrow_type
from registry.model.types import (
    Binary,
    Boolean,
    Decimal,
    Float,
    Integer,
    List,
    String,
    Time,
    Timestamp,
    Type,
    describe,
)

INT64_LIMIT = 2**63
# More than any float needs.
MOST_ZEROS = 400


def number_text(value: bool | int | float | decimal.Decimal) -> str:
    """Return a number's canonical text: its shortest digits, with no exponent and no trailing zeros.

    A whole float within int64 keeps all its digits, since it may have arrived as an integer.
    Only a number that would need `MOST_ZEROS` zeros has an exponent.
    """
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        whole = math.isfinite(value) and value.is_integer() and -INT64_LIMIT <= value < INT64_LIMIT
        value = int(value) if whole else decimal.Decimal(repr(float(value)))
    if not value:
        return "0"
    number = decimal.Decimal(value)
    is_extreme = abs(number.adjusted()) >= MOST_ZEROS and (
        number.adjusted() < 0 or int(number.as_tuple().exponent) >= MOST_ZEROS
    )
    text, e, exponent = format(number, "e" if is_extreme else "f").partition("e")
    return (text.rstrip("0").rstrip(".") if "." in text else text) + e + exponent.lstrip("+")


def widen(array: pa.Array, old: Type, new: Type) -> tuple[pa.Array, list[int]]:
    """Cast an array to the column type `new`. Also return the indexes of values that became null instead."""
    if old == new:
        return array, []
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(old, List) and isinstance(new, List):
        return _widen_lists(array, old, new)
    result = _convert(array, old, new)
    if result.null_count == array.null_count:
        return result, []
    return result, pc.indices_nonzero(pc.and_(array.is_valid(), result.is_null())).to_pylist()


def _widen_lists(array: pa.Array, old: List, new: List) -> tuple[pa.Array, list[int]]:
    items, lost_items = widen(array.flatten(), old.item.type, new.item.type)
    ends = np.cumsum(array.value_lengths().fill_null(0).to_numpy())
    lost = np.unique(np.searchsorted(ends, lost_items, side="right"))
    nulls = array.is_null().to_numpy(zero_copy_only=False)
    nulls[lost] = True
    offsets = pa.array(np.concatenate([[0], ends]), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, arrow_type(new), mask=pa.array(nulls)), lost.tolist()


def _convert(array: pa.Array, old: Type, new: Type) -> pa.Array:
    target = arrow_type(new)
    match old, new:
        case (String(), String()) | (Binary(), Binary()) | (Time(), Time()) if _is_no_coarser(old, new):
            return array.cast(target)
        case Timestamp(), Timestamp() if old.zoned == new.zoned and _is_no_coarser(old, new):
            return _to_timestamps(array, target)
        case (Integer(before), Integer(after)) | (Float(before), Float(after)) if after >= before:
            return array.cast(target)
        case Integer(), Float():
            floats = array.cast(target, safe=False)
            whole = _keep(floats, pc.less(floats, float(INT64_LIMIT))).cast(pa.int64(), safe=False)
            return _keep(floats, pc.equal(whole, array))
        case Integer(), Decimal():
            return _to_decimals(array.cast(pa.decimal128(19, 0)), new)
        case Decimal(), Decimal():
            return _to_decimals(array, new)
        case Float(), Decimal():
            return parse_decimals(number_texts(array), new)
        case Decimal(), Float():
            texts = number_texts(array)
            floats = texts.cast(target)
            return _keep(floats, pc.equal(number_texts(floats), texts))
        case Boolean() | Integer() | Float() | Decimal(), String():
            return number_texts(array)
        case _:
            raise TypeError(f"{describe(old)} does not widen to {describe(new)}")


def _is_no_coarser(old: Type, new: Type) -> bool:
    return getattr(arrow_type(old), "unit", None) != "ns" or arrow_type(new).unit == "ns"


def _keep(array: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, array, pa.scalar(None, array.type))


def _to_timestamps(array: pa.Array, target: pa.DataType) -> pa.Array:
    if array.type == target:
        return array
    micros, limit = array.cast(pa.int64()), INT64_LIMIT // 1000
    return _keep(array, pc.and_(pc.greater_equal(micros, -limit), pc.less_equal(micros, limit))).cast(target)


def _to_decimals(array: pa.Array, new: Decimal) -> pa.Array:
    if new.scale >= array.type.scale:
        try:
            return array.cast(arrow_type(new))
        except pa.ArrowInvalid:
            pass  # Some value is too large; the slower way finds out which.
    return parse_decimals(number_texts(array), new)


def parse_decimals(texts: pa.Array, new: Decimal) -> pa.Array:
    digits = rf"(0|\d{{1,{new.integer_digits}}})" if new.integer_digits > 0 else "0"
    places = rf"(\.\d{{1,{new.scale}}})?" if new.scale else ""
    return _keep(texts, pc.match_substring_regex(texts, f"^-?{digits}{places}$")).cast(arrow_type(new))


def number_texts(array: pa.Array) -> pa.Array:
    """Return the `number_text` of each value. Arrow writes most; Python writes those that Arrow misspells."""
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.trunc(array), array), pc.less(pc.abs(array), float(INT64_LIMIT)))
        integers = _keep(array, whole).cast(pa.int64(), safe=False)
        texts = pc.coalesce(integers.cast(pa.string()), _keep(array, pc.invert(whole)).cast(pa.string()))
        unusual = pc.match_substring_regex(texts, "[en]")
    elif pa.types.is_decimal(array.type) and array.type.scale:
        raw = array.cast(pa.string())
        texts = pc.ascii_rtrim(pc.ascii_rtrim(raw, "0"), ".")
        unusual = pc.match_substring(raw, "E")
    else:
        return array.cast(pa.string())
    unusual = unusual.fill_null(False)
    spelled = [number_text(value) for value in array.filter(unusual).to_pylist()]
    return pc.replace_with_mask(texts, unusual, pa.array(spelled, pa.string())) if spelled else texts

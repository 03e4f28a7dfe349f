"""Reads JSON numbers without loss, and tells when a float column would round one.

A parsed fraction is a `float` if that float's shortest text is the same number, and else a `Decimal`.
"""

import decimal
import math
from typing import Any

import numpy as np

_FLOAT64_DIGITS = 17
_SMALLEST_NORMAL = decimal.Decimal(float(np.finfo(np.float64).smallest_normal))
# Python takes quadratic time to read an `int`, and linear time to read a `Decimal`.
_LONGEST_INT = 4_000
_LONGEST_UNSCALED = 2_000


class NonFinite(float):
    """A bare `NaN`, `Infinity` or `-Infinity`. JSON has no such values, but Python writes them."""

    def __str__(self) -> str:
        return str(decimal.Decimal(self))


def read_fraction(text: str) -> float | decimal.Decimal:
    nearest = float(text)
    if (shortest := repr(nearest)) == text:
        return nearest
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        raise ValueError("a number's exponent is out of range") from None
    return nearest if number == decimal.Decimal(shortest) else number


def read_integer(text: str) -> int | decimal.Decimal:
    return int(text) if len(text) <= _LONGEST_INT else decimal.Decimal(text)


def scaled_number(unscaled: bytes, scale: int) -> decimal.Decimal:
    """Return the number that Kafka Connect sends as signed bytes and a scale, or raise `ValueError`."""
    if not 0 < len(unscaled) <= _LONGEST_UNSCALED or not -(2**31) <= scale < 2**31:
        raise ValueError(f"is not a decimal of 1 to {_LONGEST_UNSCALED:,} bytes with a 32-bit scale")
    sign, digits, _ = decimal.Decimal(int.from_bytes(unscaled, "big", signed=True)).as_tuple()
    return decimal.Decimal((sign, digits, -scale))


def nearest_float(value: float | decimal.Decimal, bits: int) -> float:
    """Return the nearest float of 32 or 64 bits, which is infinite if the number is too large."""
    if bits == 64:
        return float(value)
    with np.errstate(over="ignore"):
        return float(np.float32(float(value)))


def reads_back(value: float | decimal.Decimal, bits: int) -> bool:
    """Tell whether the nearest float is this number, either exactly or by its shortest text."""
    nearest = nearest_float(value, bits)
    if nearest == value or (isinstance(value, float) and math.isnan(value)):
        return True
    shortest = repr(nearest) if bits == 64 else str(np.float32(nearest))
    return float(shortest) == value if isinstance(value, float) else decimal.Decimal(shortest) == value


def loses_precision(value: Any, bits: int) -> bool:
    """Tell whether a float column rounds a value, or a list's item, by enough to announce it.

    Up to 17 digits are how programs print a 64-bit float, so those do not count unless they underflow.
    """
    if type(value) is list:
        return any(type(item) is not list and loses_precision(item, bits) for item in value)
    if not isinstance(value, float | decimal.Decimal) or reads_back(value, bits):
        return False
    if bits == 32 or isinstance(value, float):
        return True
    digits = bytes(value.as_tuple().digits).rstrip(b"\0")
    return len(digits) > _FLOAT64_DIGITS or value.copy_abs() < _SMALLEST_NORMAL

"""Reads and writes dates, times and timestamps as ISO 8601 text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.arrow import arrow_type
from gate.model.columns import STORED_SECOND_DIGITS, has_nanoseconds
from registry.model.types import Date, Time, Timestamp

ZONE_CAUSES = _NO_ZONE, _HAS_ZONE = "has no time zone", "has a time zone"

_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_DAY = r"\d{4}-\d\d-\d\d"
_CAUSES = {
    r"[+-]?infinity": "is infinity",
    r"(-\d+|\+?\d{5,})-\d\d-\d\d.*": "is outside the years 0 to 9999",
    r"(.*[T ])?\d\d:\d\d:60.*": "is a leap second",
    r"(-\d+|2[4-9]|[3-9]\d|\d{3,}):\d\d:\d\d(\.\d+)?": "is not a time of day",
    r".*:\d\d\.\d{9}0*[1-9].*": "is finer than a nanosecond",
}
# How Debezium sends PostgreSQL's infinities.
_INFINITE_DAYS = {2_146_033_979: "infinity"}
_INFINITE_MOMENTS = {
    **dict.fromkeys((2**63 - 1, 9_223_372_036_825_200_000), "infinity"),
    **dict.fromkeys((-(2**63), -9_223_372_036_832_400_000), "-infinity"),
}
_UNITS = {3: "ms", 6: "us", 9: "ns"}


def to_times(texts: pa.Array, type_: Date | Time | Timestamp) -> pa.Array:
    """Parse texts. Raises `ArrowInvalid` for surplus digits, and for a zone that is missing or unexpected.

    64 bits of nanoseconds reach only from 1677 to 2262, so a timestamp that has them becomes a struct of
    `microseconds` and `nanoseconds`, as the table stores it.
    """
    if isinstance(type_, Time):
        on_a_day = pc.binary_join_element_wise("1970-01-01T", texts, "")
        return on_a_day.cast(arrow_type(Timestamp(type_.digits, zoned=False))).cast(arrow_type(type_))
    if isinstance(type_, Date) or not has_nanoseconds(type_):
        return texts.cast(arrow_type(type_))
    coarse = pc.replace_substring_regex(texts, r"(\.\d{6})\d{1,3}", r"\1", max_replacements=1)
    microseconds = coarse.cast(arrow_type(Timestamp(STORED_SECOND_DIGITS, type_.zoned)))
    rest = pc.struct_field(pc.extract_regex(texts, r"\.\d{6}(?P<rest>\d{1,3})"), 0)
    nanoseconds = pc.ascii_rpad(rest.fill_null(""), 3, "0").cast(pa.int32())
    return pa.StructArray.from_arrays(
        [microseconds, nanoseconds], ["microseconds", "nanoseconds"], mask=texts.is_null()
    )


def to_texts(times: pa.Array) -> pa.Array:
    """Spell an array such as `to_times` returns."""
    if not pa.types.is_struct(times.type):
        return times.cast(pa.string())
    microseconds, nanoseconds = (each.cast(pa.string()) for each in times.flatten())
    parts = pc.extract_regex(microseconds, r"(?P<time>.*\.\d{6})(?P<zone>.*)").flatten()
    return pc.binary_join_element_wise(parts[0], pc.ascii_lpad(nanoseconds, 3, "0"), parts[1], "")


def count_text(count: int, type_: Date | Time | Timestamp) -> str:
    """Write a 64-bit count of days, or of a type's fractions of a second, even if no column can hold it."""
    if isinstance(type_, Date):
        return _INFINITE_DAYS.get(count) or str(np.datetime64(count, "D"))
    if isinstance(type_, Timestamp):
        unit, zone = _UNITS[type_.digits], "Z" * type_.zoned
        return _INFINITE_MOMENTS.get(count) or f"{np.datetime64(count, unit)}{zone}"  # type: ignore[call-overload]
    seconds, fraction = divmod(abs(count), 10**type_.digits)
    clock = f"{'-' * (count < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{type_.digits}}".rstrip("0") if fraction else clock


def why_no_time(text: str, type_: Date | Time | Timestamp) -> str | None:
    """Return the known cause, if any, for which a text cannot be a value of this type."""
    causes = _CAUSES
    if isinstance(type_, Timestamp):
        zone, cause = ("", _NO_ZONE) if type_.zoned else (r"(Z|[+-][\d:]+)", _HAS_ZONE)
        causes = causes | {f"{_DAY}[T ]{_CLOCK}{zone}": cause}
    found = (cause for pattern, cause in causes.items() if re.fullmatch(pattern, text[:100], re.I | re.A))
    return next(found, None)

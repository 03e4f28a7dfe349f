"""Parses ISO 8601 dates, times and timestamps."""

import pyarrow as pa
import pyarrow.compute as pc

from gate.model.arrow import arrow_type
from gate.model.columns import STORED_SECOND_DIGITS, has_nanoseconds
from registry.model.types import Date, Time, Timestamp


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

"""Converts a field's values to their column's type, for Protobuf's scalars and the messages that are one."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.buffers import checked_text, decimals_of, signed_halves
from gate.decode.json.numbers import scaled_number
from gate.decode.protobuf.fields import Reader, Values
from gate.decode.protobuf.wire import PAST_ANY_END
from gate.model.arrow import arrow_type
from gate.model.casts import number_text, parse_decimals, widen
from gate.model.columns import MAX_DECIMAL_DIGITS
from registry.formats.protobuf.linked import EnumType
from registry.formats.protobuf.well_known import DURATION, SCALAR_TYPES, WellKnown
from registry.model.types import Decimal, Type

_FIXED = {
    "fixed32": "<u4",
    "sfixed32": "<i4",
    "fixed64": "<u8",
    "sfixed64": "<i8",
    "float": "<f4",
    "double": "<f8",
}
_RANGES = {"int32": (-(2**31), 2**31), "enum": (-(2**31), 2**31), "uint32": (0, 2**32), "sint32": (0, 2**32)}
_RANGES["bool"] = (0, 2)
_DEFAULTS: dict[str, object] = {"string": "", "bytes": b"", "bool": False}
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999
_LONGEST_SECONDS = 315_576_000_000
_BILLION = 10**9
_SAFE_BYTES = 15  # No number of this many bytes has over 38 digits.


def scalars(reader: Reader, values: Values) -> pa.Array:
    """Return each value of a field that is no message. A bad one rejects its payload, and means nothing."""
    field, spans, buffer = values.field, values.spans, reader.buffer
    if field.kind in ("string", "bytes"):
        raw = buffer.binaries(spans.starts, spans.ends)
        return raw if field.kind == "bytes" else checked_text(raw, lambda *bad: reader.refuse(values, *bad))
    numbers = (
        buffer.fixed(spans.starts, _FIXED[field.kind]) if field.kind in _FIXED else _varints(reader, values)
    )
    if field.enum:
        reader.grow(spans.rows, _enum_table(field.enum)[2])
        return _enum_names(field.enum, numbers)
    target = arrow_type(SCALAR_TYPES[field.kind])
    if pa.types.is_decimal(target):
        return decimals_of(numbers.view(np.int64), np.zeros(len(numbers), np.int64), target)
    return pa.array(numbers).cast(target, safe=False)


def with_defaults(values: Values, picked: pa.Array) -> pa.Array:
    """Fill in what a scalar field is when it is left out."""
    field = values.field
    default = field.enum.names.get(0, "0") if field.enum else _DEFAULTS.get(field.kind, 0)
    return picked.fill_null(pa.scalar(default, picked.type)) if picked.null_count else picked


def well_known_values(reader: Reader, sort: WellKnown, members: list[Values], type_: Type) -> pa.Array:
    """Return timestamps, durations, decimals or wrapped values. A decimal that does not fit is null."""
    first, *others = (with_defaults(each, each.picked(scalars(reader, each))) for each in members)
    rows = members[0].holder_rows
    if sort is WellKnown.WRAPPER:
        return first
    if sort is WellKnown.DECIMAL:
        return _decimals(reader, first, others[1].to_numpy(), rows, type_)
    seconds, nanos = first.to_numpy(), others[0].to_numpy()
    if sort is WellKnown.TIMESTAMP:
        bad = (seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND) | (nanos < 0) | (nanos >= _BILLION)
        reader.reject(
            rows[bad], "a Timestamp is outside the years 1 to 9999, or its `nanos` are out of range"
        )
        micros, rest = np.divmod(nanos, 1000)
        instants = pa.array(np.where(bad, 0, seconds * 10**6 + micros), pa.timestamp("us", "UTC"))
        return pa.StructArray.from_arrays([instants, pa.array(rest)], ["microseconds", "nanoseconds"])
    bad = (
        (seconds < -_LONGEST_SECONDS)
        | (seconds > _LONGEST_SECONDS)
        | (nanos <= -_BILLION)
        | (nanos >= _BILLION)
    )
    reader.reject(rows[bad], "a Duration is over 10,000 years, or its `nanos` are out of range")
    seconds, nanos = np.where(bad, 0, seconds), nanos.astype(np.int64)
    whole = decimals_of(seconds, seconds >> 63, pa.decimal128(12, 0))
    return pc.add(whole, decimals_of(nanos, nanos >> 63, pa.decimal128(10, 9))).cast(arrow_type(DURATION))


def _varints(reader: Reader, values: Values) -> np.ndarray:
    kind = values.field.kind
    unsigned, ends = reader.buffer.varints(values.spans.starts)
    numbers, bad = unsigned.view(np.int64), ends == PAST_ANY_END
    if kind in _RANGES:  # Other decoders would cut such a number to fit.
        bad |= (numbers < _RANGES[kind][0]) | (numbers >= _RANGES[kind][1])
    if bad.any():
        reader.refuse(values, bad, f"has a number that does not fit its type, {kind}")
    return (unsigned >> np.uint64(1)).view(np.int64) ^ -(numbers & 1) if kind.startswith("sint") else numbers


@lru_cache(1024)
def _enum_table(enum: EnumType) -> tuple[pa.Array, pa.Array, int]:
    """Return an enum's numbers, their names, and the length of the longest name."""
    names = list(enum.names.values())
    return pa.array(list(enum.names), pa.int64()), pa.array(names), max(map(len, names))


def _enum_names(enum: EnumType, numbers: np.ndarray) -> pa.Array:
    """Return each number's name. One that the schema does not name is kept, as its digits."""
    known, names, _ = _enum_table(enum)
    given = pa.array(numbers)
    found = names.take(pc.index_in(given, known))
    return pc.coalesce(found, given.cast(pa.string())) if found.null_count else found


def _decimals(
    reader: Reader, unscaled: pa.Array, scales: np.ndarray, rows: np.ndarray, type_: Type
) -> pa.Array:
    """Convert Confluent's decimals, each of which has its own scale, to a decimal type or to exact text."""
    low, high, sizes = signed_halves(unscaled)
    is_usual = (sizes <= _SAFE_BYTES) & (scales >= 0) & (scales <= MAX_DECIMAL_DIGITS)
    parts, places = [pa.nulls(0, arrow_type(type_))], [np.zeros(0, np.int64)]
    for scale in np.flatnonzero(np.bincount(scales[is_usual])).tolist():
        places.append(own := np.flatnonzero(is_usual & (scales == scale)))
        sent = Decimal(MAX_DECIMAL_DIGITS, scale)
        parts.append(widen(decimals_of(low[own], high[own], arrow_type(sent)), sent, type_)[0])
    if len(odd := np.flatnonzero(~is_usual)):
        texts = []
        for at, digits in zip(odd.tolist(), unscaled.take(odd).to_pylist(), strict=True):
            try:
                texts.append(number_text(scaled_number(digits or b"\0", int(scales[at]))))
            except ValueError as error:
                reader.reject(rows[[at]], f"a Decimal {error}")
                texts.append("0")
        places.append(odd)
        written = pa.array(texts, pa.string())
        parts.append(parse_decimals(written, type_) if isinstance(type_, Decimal) else written)
    return parts[1] if len(parts) == 2 else pa.concat_arrays(parts).take(np.argsort(np.concatenate(places)))

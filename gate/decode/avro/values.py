"""Checks raw Avro scalars, and converts them to their column's type."""

import decimal
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.plan import PlanNode, RawColumns
from gate.decode.buffers import Reject, checked_text, offsets_and_bytes, signed_halves
from gate.decode.json.numbers import scaled_number
from gate.model.arrow import arrow_type
from gate.model.casts import number_text
from gate.model.columns import MAX_DECIMAL_DIGITS, column_type, has_nanoseconds
from registry.errors import SchemaError
from registry.model.types import (
    Binary,
    Boolean,
    Date,
    Decimal,
    Float,
    Integer,
    String,
    Time,
    Timestamp,
    describe,
)
from registry.wording import with_article

MAX_DIGITS = 1000

_DAY_SECONDS = 86_400
_FIRST_DAY, _DAY_AFTER_LAST = -719_162, 2_932_897  # 0001-01-01 and 10000-01-01
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def typed(node: PlanNode, raw: pa.Array, reject: Reject) -> pa.Array:
    """Return the values with their column's type. One that is well formed but does not fit it is null."""
    refuse = _naming(node, reject)
    target = arrow_type(column_type(node.type))
    match node.encoding, node.type:
        case "float" | "double", Float():
            return raw
        case "boolean", Boolean():
            return pa.array(_within(offsets_and_bytes(raw)[1], 0, 2, refuse, "is neither true nor false") > 0)
        case "enum", _:
            index = _within(raw.to_numpy(), 0, len(node.symbols), refuse, "has an enum index out of range")
            return pa.array(node.symbols or [""], target).take(index)
        case "int" | "long", Integer() | Date() | Time() | Timestamp():
            counts, outside = _count(node, raw.to_numpy(), refuse)
            return pa.array(counts.astype(f"i{target.byte_width}"), mask=outside).view(target)
        case "bytes" | "fixed", Binary():
            return raw.cast(target)
        case "bytes" | "fixed", Decimal() as declared:
            return _decimals(raw, declared, target, refuse)
        case "fixed", String():
            return pa.array([str(uuid.UUID(bytes=value)) for value in raw.to_pylist()], target)
        case "string", String():
            return checked_text(raw, refuse)
        case "string", Timestamp(zoned=True):
            return _instants(checked_text(raw, refuse), target)
        case _:
            raise SchemaError(
                f"`{node.path}`: an Avro {node.encoding} cannot be {with_article(describe(node.type))}."
            )


def exact_decimals(node: PlanNode, declared: Decimal, raw: pa.Array, reject: Reject) -> list[decimal.Decimal]:
    """Decode decimals of any precision, for JSON text, which has no limit of 38 digits."""
    unscaled = _unscaled(raw, declared, _naming(node, reject))
    return [decimal.Decimal(value).scaleb(-declared.scale, _EXACT) for value in unscaled]


def number_texts(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    """Return the exact text of Connect decimals that have no fixed number of decimal places."""
    if not raw.length:
        return pa.array([], pa.string())
    members = {inner.name: column.values for inner, column in zip(node.inner, raw.inner, strict=True)}
    scales = members["scale"].to_pylist() if members else [node.scale] * raw.length
    texts = []
    for position, encoded in enumerate(members.get("value", raw.values).to_pylist()):
        try:
            texts.append(number_text(scaled_number(encoded, scales[position])))
        except ValueError as error:
            _naming(node, reject)(np.array([position]), str(error))
            texts.append("0")
    return pa.array(texts, pa.string())


def _naming(node: PlanNode, reject: Reject) -> Reject:
    subject = f"`{node.path}`" if node.path else "the value"
    return lambda positions, problem: reject(positions, f"{subject} {problem}")


def _outside(values: np.ndarray, low: int, end: int) -> np.ndarray | None:
    """Mark the values that are not in a range, or return None if all are."""
    if not len(values) or (low <= int(values.min()) and int(values.max()) < end):
        return None
    outside: np.ndarray = (values < low) | (values >= end)
    return outside


def _within(values: np.ndarray, low: int, end: int, refuse: Reject, problem: str) -> np.ndarray:
    if (bad := _outside(values, low, end)) is None:
        return values
    refuse(np.flatnonzero(bad), problem)
    harmless: np.ndarray = np.where(bad, 0, values)
    return harmless


def _count(node: PlanNode, values: np.ndarray, refuse: Reject) -> tuple[np.ndarray, np.ndarray | None]:
    """Scale integers, which may count days or fractions of a second, and mark those out of range."""
    if node.encoding == "int":
        values = _within(values, -(2**31), 2**31, refuse, "does not fit in 32 bits")
    if isinstance(node.type, Date):
        return values, _outside(values, _FIRST_DAY, _DAY_AFTER_LAST)
    if not isinstance(node.type, Time | Timestamp):
        return values, None
    first, end = (0, 1) if isinstance(node.type, Time) else (_FIRST_DAY, _DAY_AFTER_LAST)
    day = _DAY_SECONDS * 10**node.type.digits
    scaled = values * 10 ** ((9 if has_nanoseconds(node.type) else 6) - node.type.digits)
    return scaled, _outside(values, first * day, end * day)


def _instants(text: pa.Array, target: pa.DataType) -> pa.Array:
    """Parse Debezium's zoned timestamps, which are ISO 8601 text. One with surplus digits is null."""
    text = pc.replace_substring_regex(text, r"(\.\d{6})0+([Z+-])", r"\1\2")
    text = pc.if_else(pc.match_substring_regex(text, r"\.\d{7}"), None, text)
    try:
        instants = text.cast(target)
    except pa.ArrowInvalid:
        instants = pa.array([_instant(each, target) for each in text], target)
    day = _DAY_SECONDS * 10**6
    outside = _outside(
        instants.view(pa.int64()).fill_null(0).to_numpy(), _FIRST_DAY * day, _DAY_AFTER_LAST * day
    )
    return instants if outside is None else pc.if_else(outside, None, instants)


def _instant(text: pa.Scalar, target: pa.DataType) -> int | None:
    try:
        microseconds: int | None = text.cast(target).value
    except pa.ArrowInvalid:
        return None
    return microseconds


def _decimals(raw: pa.Array, declared: Decimal, target: pa.DataType, refuse: Reject) -> pa.Array:
    if declared.precision > MAX_DECIMAL_DIGITS or not len(raw):
        return _wide_decimals(raw, declared, target, refuse)
    low, high, sizes = signed_halves(raw)
    halves = np.stack([low, high], axis=1)
    odd = np.flatnonzero((sizes == 0) | (sizes > 16))
    unscaled = _unscaled(raw.take(odd), declared, lambda at, problem: refuse(odd[at], problem))
    halves[odd] = np.frombuffer(_little_endian(unscaled), np.int64).reshape(-1, 2)
    values = pa.Array.from_buffers(target, len(raw), [None, pa.py_buffer(halves)])
    most = decimal.Decimal(10**declared.precision - 1).scaleb(-declared.scale, _EXACT)
    bad = pc.or_(
        pc.greater(values, pa.scalar(most, target)), pc.less(values, pa.scalar(most.copy_negate(), target))
    )
    if not bad.true_count:
        return values
    refuse(np.flatnonzero(bad), f"has more than {declared.precision} digits")
    return pc.if_else(bad, pa.scalar(0, target), values)


def _wide_decimals(raw: pa.Array, declared: Decimal, target: pa.DataType, refuse: Reject) -> pa.Array:
    divisor = 10 ** min(declared.scale - target.scale, MAX_DIGITS)
    divided = [divmod(unscaled, divisor) for unscaled in _unscaled(raw, declared, refuse)]
    fits = [not lost and abs(value) < 10**MAX_DECIMAL_DIGITS for value, lost in divided]
    stored = _little_endian([value if fit else 0 for (value, _), fit in zip(divided, fits, strict=True)])
    return pa.Array.from_buffers(
        target, len(raw), [pa.array(fits, pa.bool_()).buffers()[1], pa.py_buffer(stored)]
    )


def _unscaled(raw: pa.Array, declared: Decimal, refuse: Reject) -> list[int]:
    digits = min(declared.precision, MAX_DIGITS)
    limit = 10**digits
    found = []
    for position, encoded in enumerate(raw.to_pylist()):
        value = int.from_bytes(encoded, "big", signed=True)
        if not encoded or abs(value) >= limit:
            refuse(np.array([position]), f"has more than {digits} digits" if encoded else "has no digits")
            value = 0
        found.append(value)
    return found


def _little_endian(values: list[int]) -> bytes:
    return b"".join(value.to_bytes(16, "little", signed=True) for value in values)

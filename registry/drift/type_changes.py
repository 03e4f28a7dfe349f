"""Classifies how a field's type has changed."""

import math

from registry.drift.kinds import Kind
from registry.model.types import (
    Binary,
    Boolean,
    Date,
    Decimal,
    Float,
    Integer,
    List,
    Map,
    Null,
    Record,
    String,
    Time,
    Timestamp,
    Type,
    Union,
)


def type_changes(old: Type, new: Type) -> list[Kind]:
    """Return the kinds of change between two types, ignoring what records, lists, maps and unions hold."""
    match old, new:
        case (Record(), Record()) | (List(), List()) | (Map(), Map()) | (Union(), Union()):
            return []
        case (Integer(before), Integer(after)) | (Float(before), Float(after)):
            return _by_size(before, after, Kind.TYPE_WIDENED, Kind.TYPE_NARROWED)
        case (Decimal() as first, Decimal() as second):
            return _decimal_changes(first, second)
        case (String(shorter), String(longer)) | (Binary(shorter), Binary(longer)):
            return _by_size(_length(shorter), _length(longer), Kind.PRECISION_WIDENED, Kind.TYPE_NARROWED)
        case Time(before), Time(after):
            return _by_size(before, after, Kind.SCALE_WIDENED, Kind.SCALE_NARROWED)
        case Timestamp(before, was_zoned), Timestamp(after, zoned):
            zone = [Kind.TIMEZONE_CHANGED] if was_zoned != zoned else []
            return _by_size(before, after, Kind.SCALE_WIDENED, Kind.SCALE_NARROWED) + zone
        case _ if old == new:
            return []
        case Timestamp(), Date():
            return [Kind.TYPE_NARROWED]
        case _:
            return [_widening(old, new) or (Kind.TYPE_NARROWED if _widening(new, old) else Kind.TYPE_CHANGED)]


def _widening(old: Type, new: Type) -> Kind | None:
    match old, new:
        case Integer(), Decimal() | Float():
            return Kind.INTEGER_TO_FRACTIONAL
        case Integer() | Float() | Decimal() | Boolean(), String():
            return Kind.WIDENED_TO_STRING
        case Null(), _:
            return Kind.TYPE_WIDENED
        case _:
            return None


def _decimal_changes(old: Decimal, new: Decimal) -> list[Kind]:
    narrowed = {Kind.SCALE_NARROWED: new.scale < old.scale, Kind.TYPE_NARROWED: new.precision < old.precision}
    widened = {
        Kind.PRECISION_WIDENED: new.integer_digits > old.integer_digits,
        Kind.SCALE_WIDENED: new.scale > old.scale,
    }
    return [kind for kind, holds in (narrowed if any(narrowed.values()) else widened).items() if holds]


def _by_size(before: float, after: float, grown: Kind, shrunk: Kind) -> list[Kind]:
    return [] if before == after else [grown if after > before else shrunk]


def _length(limit: int | None) -> float:
    return math.inf if limit is None else limit

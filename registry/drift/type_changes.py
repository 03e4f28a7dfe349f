"""Classifies how a field's type has changed."""

import math

from registry.drift.kinds import Kind
from registry.model import types
from registry.model.types import Type


def type_changes(old: Type, new: Type) -> list[Kind]:
    """Return the kinds of change between two types, ignoring what records, lists, maps and unions hold."""
    match old, new:
        case types.Record() | types.List() | types.Map() | types.Union(), _ if type(old) is type(new):
            return []
        case (types.Integer(before), types.Integer(after)) | (types.Float(before), types.Float(after)):
            return _by_size(before, after, Kind.TYPE_WIDENED, Kind.TYPE_NARROWED)
        case (types.Decimal() as first, types.Decimal() as second):
            return _decimal_changes(first, second)
        case (types.String(shorter), types.String(longer)) | (types.Binary(shorter), types.Binary(longer)):
            return _by_size(_length(shorter), _length(longer), Kind.PRECISION_WIDENED, Kind.TYPE_NARROWED)
        case types.Time(before), types.Time(after):
            return _by_size(before, after, Kind.SCALE_WIDENED, Kind.SCALE_NARROWED)
        case types.Timestamp(before, was_zoned), types.Timestamp(after, zoned):
            zone = [Kind.TIMEZONE_CHANGED] if was_zoned != zoned else []
            return _by_size(before, after, Kind.SCALE_WIDENED, Kind.SCALE_NARROWED) + zone
        case _ if old == new:
            return []
        case types.Timestamp(), types.Date():
            return [Kind.TYPE_NARROWED]
        case _:
            return [_widening(old, new) or (Kind.TYPE_NARROWED if _widening(new, old) else Kind.TYPE_CHANGED)]


def _widening(old: Type, new: Type) -> Kind | None:
    match old, new:
        case types.Integer(), types.Decimal() | types.Float():
            return Kind.INTEGER_TO_FRACTIONAL
        case types.Integer() | types.Float() | types.Decimal() | types.Boolean(), types.String():
            return Kind.WIDENED_TO_STRING
        case types.Null(), _:
            return Kind.TYPE_WIDENED
        case _:
            return None


def _decimal_changes(old: types.Decimal, new: types.Decimal) -> list[Kind]:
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

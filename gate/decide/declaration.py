"""Reads a person's declaration of what happened to a column into a conversion."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from msgspec.structs import replace

from gate.decide.state import StreamState
from gate.model.correction import Correction, OffsetRange
from registry.errors import InputError
from registry.model.units import conversion_factor, same_unit

_RANGE = re.compile(r"(-?\d{1,9})(?::(\d{1,18})-(\d{0,18}))?")
_NUMBER = r"[+-]?\d{1,30}(?:\.\d{1,30})?(?:e[+-]?\d{1,2})?"
# Each scale's degree in kelvins, and its zero.
_TEMPERATURES = {
    "K": (Fraction(1), Fraction(0)),
    "°C": (Fraction(1), Fraction("273.15")),
    "°F": (Fraction(5, 9), Fraction("459.67") * 5 / 9),
}


@dataclass(frozen=True)
class Declaration:
    """The options of `declare`: which records, and either their `unit`, a `factor` and `add`, or `hours`."""

    path: str
    offsets: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    schema: str | None = None
    unit: str | None = None
    to: str | None = None
    factor: str | None = None
    add: str | None = None
    hours: str | None = None
    rounds: bool = False


def offset_range(text: str) -> OffsetRange:
    found = _RANGE.fullmatch(text.strip())
    if not found or (found[3] and int(found[3]) < int(found[2])):
        raise InputError(
            f"`{text}` is no range of offsets. Write PARTITION:FIRST-LAST, as in 3:1200-1699, "
            "or 3:1200- for all from there on, or 3 for the whole partition."
        )
    return OffsetRange(int(found[1]), int(found[2] or 0), int(found[3]) if found[3] else None)


def conversion(declared: Declaration, stated: str | None, *, is_time: bool) -> tuple[Fraction, Fraction]:
    """Return the factor, and what is added after it. `stated` is the column's own unit."""
    ways = (
        declared.unit is not None,
        (declared.factor, declared.add) != (None, None),
        declared.hours is not None,
    )
    if sum(ways) != 1 or (declared.to and not declared.unit):
        raise InputError(
            "Say what happened in one way: with --unit, with --factor and --add, or with --hours."
        )
    if is_time != (declared.hours is not None):
        raise InputError(
            f"`{declared.path}` has {'times, so give' if is_time else 'numbers, so leave out'} --hours."
        )
    if declared.unit is not None:
        found = _between(declared.unit, declared.to, stated, declared.path)
    else:
        found = _number(declared.factor or "1"), _number(declared.add or declared.hours or "0")
    if found[0] == 0 or (found[0] == 1 and found[1] == 0):
        raise InputError(f"That conversion would {'change nothing' if found[0] else 'wipe the values out'}.")
    return found


def _between(unit: str, to: str | None, stated: str | None, path: str) -> tuple[Fraction, Fraction]:
    if stated and to and not same_unit(stated, to):
        raise InputError(f"`{path}` is in {stated}, and no column holds two units. Leave out --to.")
    if not (target := stated or to):
        raise InputError(f"No schema states the unit of `{path}`. Name it with --to.")
    if factor := conversion_factor(unit, target):
        return factor, Fraction(0)
    scales = [
        scale
        for each in (unit, target)
        for name, scale in _TEMPERATURES.items()
        if same_unit(each, name) or each == name[-1]
    ]
    if len(scales) < 2:
        raise InputError(f"No exact conversion leads from {unit} to {target}. Give one with --factor.")
    (degree, zero), (new_degree, new_zero) = scales
    return degree / new_degree, (zero - new_zero) / new_degree


def _number(text: str) -> Fraction:
    if found := re.fullmatch(f"({_NUMBER})(?:/({_NUMBER}))?", text.replace(" ", "")):
        with suppress(ZeroDivisionError):
            return Fraction(found[1]) / Fraction(found[2] or 1)
    raise InputError(f"`{text}` is no number. Write it as 1.19, or as 1/1.19.")


def described(correction: Correction, *, is_time: bool) -> str:
    factor, added = float(Fraction(correction.factor)), float(Fraction(correction.added))
    terms = [f"× {factor:.10g}"] * (factor != 1)
    terms += [f"{'+' if added > 0 else '-'} {abs(added):.10g}{' hours' * is_time}"] * (added != 0)
    return " ".join(terms) + ", rounded" * correction.rounds


def with_offsets_ended(state: StreamState, serial: int) -> StreamState:
    """Keep the declarations of offsets from covering a new topic, which begins at this serial number."""
    ended = (
        replace(each, until=serial) if each.offsets and each.until is None else each
        for each in state.corrections
    )
    return replace(state, corrections=tuple(ended)) if state.corrections else state

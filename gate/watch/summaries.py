"""Puts what the checks find into words: before, after, the likely cause, and who reads the column."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from gate.changelog.events import Event, EventKind
from gate.model.consumer import Consumer
from gate.model.value_drift import Alarm, Drift, Evidence, ValueCheck
from gate.watch.formulas import REVERSED
from gate.watch.magnitude import Jump, Magnitudes
from gate.watch.statistics import BINS_PER_DECADE
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.units import conversion_factor
from registry.wording import listed, named

# A factor, and two units that it lies between: the larger, then the smaller.
_FACTORS = {
    60: ("minutes", "seconds"),
    100: ("whole units", "hundredths, such as cents or percent"),
    1000: ("a unit", "its thousandths, such as milliseconds or grams"),
    1609.344: ("miles", "metres"),
    3600: ("hours", "seconds"),
    60_000: ("minutes", "milliseconds"),
    1e6: ("a unit", "its millionths, such as microseconds"),
    1e9: ("seconds", "nanoseconds"),
}
_EPOCH_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds")
_UNITS = (
    *_EPOCH_UNITS,
    *("minutes", "hours", "days", "millimetres", "centimetres", "metres", "kilometres", "miles"),
    *("milligrams", "grams", "kilograms", "tonnes", "bytes", "kilobytes", "megabytes", "gigabytes"),
    *("fraction", "percent", "basis points"),
)
_NEAR_BINS = 1.5
_NO_UNIT = "another unit, or a placeholder value"
_MAKES_NULLS = {
    Kind.NONNULLABLE_TO_NULLABLE: "made it nullable",
    Kind.REQUIRED_TO_OPTIONAL: "made it optional",
    Kind.REMOVED_OPTIONAL: "removed it",
    Kind.REMOVED_REQUIRED: "removed it",
}


def epoch_unit(value: float) -> str | None:
    """Return the unit in which a number would be a Unix time between about 2005 and 2050, if any."""
    return next((unit for n, unit in enumerate(_EPOCH_UNITS) if 1.1e9 <= value / 1000**n <= 2.6e9), None)


def jump_drift(path: str, usual: Magnitudes, jump: Jump, unit: str | None, *, is_timestamp: bool) -> Drift:
    before = usual.typical
    thousands = round(jump.shift / BINS_PER_DECADE / 3)
    by_thousands = _distance(1000.0**thousands, jump.shift) <= _NEAR_BINS
    if is_timestamp:
        after = before * (1000.0**thousands if by_thousands else 10 ** (jump.shift / BINS_PER_DECADE))
        cause = "a placeholder, or an unset clock"
        if by_thousands:
            size = "coarser" if thousands < 0 else "finer"
            cause = f"an epoch unit {1000 ** abs(thousands):,} times {size} than the schema says"
        return Drift(path, ValueCheck.EPOCH, _when(before), _when(after), cause, jump.share, jump.shift)
    old, new = epoch_unit(before), epoch_unit(before * 1000.0**thousands)
    if by_thousands and old and new:
        check, factor, cause = ValueCheck.EPOCH, 1000.0**thousands, f"Unix time in {new} instead of {old}"
    else:
        check, (factor, cause) = ValueCheck.MAGNITUDE, _likely_unit(jump.shift, unit)
    # A factor that matches no unit is too rough to convert by.
    evidence = Evidence(factor=None if cause == _NO_UNIT else factor)
    words = _about(before), _about(before * factor)
    return Drift(path, check, *words, cause, jump.share, jump.shift, evidence=evidence)


def code_drift(path: str, known: Sequence[str], new: tuple[str, ...]) -> Drift:
    cause = "a code that no schema declares"
    if spelled := [each for each in known if _plain(each) in map(_plain, new)]:
        cause = f"another spelling of {_quoted(spelled)}"
    evidence = Evidence(measure="share of the new codes")
    return Drift(
        path, ValueCheck.NEW_CODE, _quoted(sorted(known)), _quoted(new), cause, codes=new, evidence=evidence
    )


def null_drift(path: str, usual: float, seen: float) -> Drift:
    cause = f"{'its producers have' if seen == 1 else 'a producer has'} stopped filling it"
    evidence = Evidence(rates=(usual, seen), measure="share of nulls")
    return Drift(
        path, ValueCheck.NULL_RATE, f"{usual:.0%} null", f"{seen:.0%} null", cause, seen, evidence=evidence
    )


def with_null_causes(drifts: Iterable[Drift], log: Sequence[Event]) -> list[Drift]:
    """Link each null burst to the newest logged change that let its field be null, if there is one."""
    causes = {}
    for number, event in enumerate(log):
        for change in event.changes if event.event in (EventKind.EVOLVED, EventKind.APPROVED) else ():
            if change["kind"] in _MAKES_NULLS:
                what = f"{event.label or 'a change'} {_MAKES_NULLS[change['kind']]} on {event.at:%Y-%m-%d}"
                causes[change["path"]] = number, what, event.id

    def link(drift: Drift) -> Drift:
        found = [causes[path] for path in (*paths.ancestors(drift.path), drift.path) if path in causes]
        if drift.check != ValueCheck.NULL_RATE or not found:
            return drift
        _, cause, id_ = max(found)
        return replace(drift, cause=cause, related_event=id_)

    return [link(each) for each in drifts]


def alarm(drifts: Sequence[Drift], consumers: Iterable[Consumer]) -> Alarm:
    readers = (each for each in consumers if any(each.reads_path(drift.path) for drift in drifts))
    return Alarm(tuple(drifts), {each.name: each.owner for each in readers})


def summary(opening: str, alarm: Alarm) -> str:
    readers = [named(name, owner) for name, owner in alarm.readers.items()]
    read_by = f"; read by {listed(readers)}" if readers else ""
    return f"{opening}: {listed([_phrase(each) for each in alarm.drifts])}{read_by}."


def _phrase(drift: Drift) -> str:
    what, source = f"goes from {drift.before} to {drift.after}", drift.evidence.source
    if drift.check == ValueCheck.NEW_CODE:
        what = f"has {drift.after} after only {drift.before}"
    elif drift.shift and drift.share and drift.share < 1 and not source:
        what += f" in about {drift.share:.0%} of records"
    elif drift.check == ValueCheck.RELATION and drift.after == REVERSED:
        what = "is out of order"
    if source:
        what += f" {source.words}" + (
            f", which has {source.share:.0%} of records" if source.share < 1 else ""
        )
    sentence = f"{drift.evidence.sentence}; " if drift.evidence.sentence else ""
    return f"`{drift.path}` {what} ({sentence}likely cause: {drift.cause})"


def by_cause(drifts: Sequence[Drift]) -> list[list[Drift]]:
    """Group the drifts that seem to have one cause, since each group makes one event."""
    groups: list[list[Drift]] = []
    for drift in sorted(drifts, key=lambda each: list(ValueCheck).index(each.check)):
        related = [group for group in groups if any(_share_a_cause(drift, each) for each in group)]
        if not related:
            groups.append([drift])
            continue
        related[0] += [*(each for group in related[1:] for each in group), drift]
        groups = [group for group in groups if not any(group is each for each in related[1:])]
    return groups


def _share_a_cause(first: Drift, second: Drift) -> bool:
    mine, theirs = first.evidence, second.evidence
    if first.path == second.path or (
        mine.source and mine.source == theirs.source and mine.source.by == "schema"
    ):
        return True
    if first.check.reads_profile and first.check == second.check:
        return True
    if mine.factor and theirs.factor:
        slack = 0.05 + 0.1 * abs(math.log(abs(mine.factor)))
        if " instead of " in first.cause and " instead of " in second.cause:  # Units have exact factors.
            slack = 0.001
        is_alike = abs(math.log(abs(mine.factor / theirs.factor))) < slack
    else:
        is_alike = (first.check, first.cause) == (second.check, second.cause)
    return is_alike and (mine.source and mine.source.ids) == (theirs.source and theirs.source.ids)


def _likely_unit(shift: int, unit: str | None) -> tuple[float, str]:
    """Return the factor and the cause that best fit a jump. A conversion of the stated unit comes first."""
    stated = {
        float(factor): f"{other} instead of {unit}"
        for other in ((f"{unit} cents", unit.removesuffix(" cents"), *_UNITS) if unit else ())
        if (factor := conversion_factor(unit or "", other))
    }
    common = {}
    for size, (larger, smaller) in _FACTORS.items():
        common[size] = f"another unit, {size:,.0f} times smaller, as from {larger} to {smaller}"
        common[1 / size] = f"another unit, {size:,.0f} times larger, as to {larger} from {smaller}"
    for causes in (stated, common):
        nearest = min(causes, key=lambda each: _distance(each, shift), default=None)
        if nearest and _distance(nearest, shift) <= _NEAR_BINS:
            return nearest, causes[nearest]
    return 10 ** (shift / BINS_PER_DECADE), _NO_UNIT


def _distance(factor: float, shift: int) -> float:
    return abs(math.log10(factor) * BINS_PER_DECADE - shift)


def _about(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"about {rounded:,.0f}" if 10 <= rounded < 1e9 else f"about {rounded:g}"


def _when(microseconds: float) -> str:
    """Describe a typical timestamp by its year. The statistics are too coarse to give a month or a day."""
    if epoch_unit(microseconds) == "microseconds":
        return "recent dates"
    return f"dates around {datetime.fromtimestamp(min(microseconds / 1e6, 2.5e11), UTC).year}"


def _quoted(codes: Sequence[str]) -> str:
    return listed([f'"{each}"' for each in codes])


def _plain(code: str) -> str:
    return "".join(filter(str.isalnum, code.casefold()))

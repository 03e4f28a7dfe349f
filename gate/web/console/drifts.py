"""Lays out the drawing of a column before and after a drift, for each schema or partition."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gate.decide.drift_advice import answer_commands, range_notes, suggested_starts

# Values that span more than this factor are drawn on a logarithmic axis.
_WIDE = 30


class Bar(NamedTuple):
    """A whisker from `low` to `high`, and a box from `start` with a `mark`, in percent of the axis."""

    when: str
    low: float
    start: float
    width: float
    high: float
    mark: float
    text: str
    title: str


class Row(NamedTuple):
    label: str
    share: float
    bars: Sequence[Bar]


class Drawing(NamedTuple):
    """`axis` has the numbers at the left end, in the middle and at the right end."""

    measure: str
    rows: Sequence[Row]
    axis: Sequence[str]
    is_logarithmic: bool


def drift_drawing(change: Mapping[str, Any]) -> Drawing | None:
    if not (segments := change.get("segments")):
        return None
    measure, values = (
        change["measure"],
        [value for each in segments for value in (*each["before"], *each["after"])],
    )
    is_single, word = len(segments[0]["before"]) == 1, _percent if measure.startswith("share") else _number
    low, high = min(values + [0] * is_single), max(values + [0] * is_single)
    is_logarithmic = low > 0 and high > _WIDE * low
    start, end = (math.log(low), math.log(high)) if is_logarithmic else (low, high)

    def place(value: float) -> float:
        return round(100 * ((math.log(value) if is_logarithmic else value) - start) / (end - start or 1), 1)

    rows = [
        Row(
            each["label"],
            each["share"],
            [_bar(when, each[when], place, word) for when in ("before", "after")],
        )
        for each in segments
    ]
    middle = math.sqrt(low) * math.sqrt(high) if is_logarithmic else low / 2 + high / 2
    return Drawing(measure, rows, [*map(word, (low, middle, high))], is_logarithmic)


def _bar(
    when: str, values: Sequence[float], place: Callable[[float], float], word: Callable[[float], str]
) -> Bar:
    if len(values) == 1:
        start, end = sorted((place(0), place(values[0])))
        return Bar(
            when, start, start, round(end - start, 1), end, place(values[0]), word(values[0]), word(values[0])
        )
    low, start, mark, end, high = map(place, values)
    title = "5%: {}, 25%: {}, median: {}, 75%: {}, 95%: {}".format(*map(word, values))
    return Bar(when, low, start, round(end - start, 1), high, mark, word(values[2]), title)


def _percent(value: float) -> str:
    return f"{value:.0%}" if value == 0 or value >= 0.1 else f"{value:.1%}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def drift_answers(stream: str, change: Mapping[str, Any]) -> list[str]:
    factor, source = change.get("factor"), change.get("source")
    starts = suggested_starts(source, change.get("offsets") or {}) if factor else {}
    commands = answer_commands(stream, change["path"], factor, source, starts)
    return [*commands, *(f"# {each}" for each in range_notes(starts))]

"""Names the likely cause of a change of scale: a pair of units, or another scale and zero."""

import math
import re

import numpy as np

from gate.watch.arrays import Floats
from registry.model.units import conversion_factor, same_unit

# A factor, the larger unit and the smaller, and words in the names of columns that may have them.
_PAIRS = (
    (1.150779, "knots", "miles an hour", "speed|mph|knot"),
    (1.609344, "miles", "kilometres", "dist|km|mile|speed|mph|kph|kmh"),
    (1.852, "nautical miles or knots", "kilometres", "dist|km|speed|knot"),
    (2.204623, "kilograms", "pounds", "weight|mass|kg|lbs?"),
    (2.54, "inches", "centimetres", "length|height|width|size|cm|inch"),
    (3.28084, "metres", "feet", "alt|elev|height|depth|ft|feet|met(er|re)"),
    (3.6, "metres a second", "kilometres an hour", "speed|wind"),
    (3.785412, "US gallons", "litres", "vol|fuel|gal|lit"),
    (4.184, "kilocalories", "kilojoules", "energy|cal|kj"),
    (7, "weeks", "days", "day|week"),
    (8, "bytes", "bits", "byte|bit"),
    (10, "centimetres", "millimetres", "cm|mm"),
    (12, "years or dozens", "months or pieces", "month|year|quantity|qty"),
    (24, "days", "hours", "hour|day"),
    (25.4, "inches", "millimetres", "rain|precip|mm|inch"),
    (28.34952, "ounces", "grams", "weight|oz|gram"),
    (60, "minutes", "seconds", "sec|min|duration"),
    (100, "whole units", "hundredths, such as cents", "cent|amount|price"),
    (1000, "a unit", "its thousandths", "ms|gram"),
)
_UNITS = (
    "lb",
    "oz",
    "kg",
    "g",
    "mi",
    "km",
    "m",
    "ft",
    "in",
    "cm",
    "mm",
    "mph",
    "km/h",
    "m/s",
    "kn",
    "h",
    "d",
)
# The unit before and after, the factor, and what is added after it.
_TEMPERATURES = (
    ("°F", "°C", 5 / 9, -160 / 9),
    ("°C", "°F", 9 / 5, 32),
    ("°C", "K", 1, 273.15),
    ("K", "°C", 1, -273.15),
)
_COMMONEST = (1.609344, 2.204623, 2.54, 3.28084, 60, 100, 1000)
_MONEY = "price|amount|total|cost|fare|tax|sales"
_TAXES = "a tax, a fee or another currency"


def times(factor: float) -> str:
    return f"× {factor:,.0f}" if factor >= 100 else f"× {factor:.3g}"


def about(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"about {rounded:,.0f}" if 100 <= abs(rounded) < 1e9 else f"about {rounded:g}"


def of_factor(step: float, doubt: float, path: str, unit: str | None) -> tuple[float, str]:
    """Return the factor and the cause that fit a logarithmic `step`, which is known to within `doubt`."""
    fitting = []
    for other in _UNITS if unit else ():
        if (factor := conversion_factor(unit or "", other)) and factor != 1:
            fitting.append((0, float(factor), f"{other} instead of {unit}"))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", path).lower()
    for size, larger, smaller, hints in () if fitting else _PAIRS:
        is_hinted = re.search(rf"\b({hints})", words)
        if is_hinted or (size in _COMMONEST and not unit and doubt < 0.1 and not re.search(_MONEY, words)):
            rank = 1 if is_hinted else 2
            fitting += [
                (rank, size, f"{smaller} instead of {larger}"),
                (rank, 1 / size, f"{larger} instead of {smaller}"),
            ]
    errors = ((rank, abs(math.log(factor) - step), factor, cause) for rank, factor, cause in fitting)
    if near := [each for each in errors if each[1] <= min(doubt, 0.15 if each[0] < 2 else 0.05)]:
        _, _, exact, cause = min(near)
        return exact, f"{times(exact)}, which is {cause}"
    measured = float(f"{math.exp(min(step, 700)):.3g}")
    return measured, f"{times(measured)}, as with {_TAXES if abs(step) < 0.3 else 'another unit or currency'}"


def of_scale_and_zero(before: Floats, after: Floats, step: float, path: str, unit: str | None) -> str | None:
    """Return a change of scale and zero, if one explains a column's quantiles far better than a factor."""

    def error(factor: float, added: float) -> float:
        return float(abs(before * factor + added - after).mean())

    plain = error(math.exp(min(step, 50)), 0)
    is_hinted = re.search("temp|dew|celsius|fahrenheit", path, re.IGNORECASE) is not None
    for old, new, factor, added in _TEMPERATURES:
        is_stated = unit is not None and same_unit(unit, old)
        allowed = 0.3 * error(1, 0) if is_hinted or is_stated else 0.3 * plain
        if (is_stated or not unit) and error(factor, added) < allowed:
            return f"{new} instead of {old}"
    if (width := before[-2] - before[1]) > 0 and (factor := (after[-2] - after[1]) / width) > 0:
        added = float(np.median(after - before * factor))
        if error(factor, added) < 0.2 * plain and plain > 0.25 * error(1, 0):
            return (
                f"another scale and zero: about {times(factor)} {'+' if added > 0 else '-'} {abs(added):.3g}"
            )
    return None

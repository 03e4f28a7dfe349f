"""The forms that a relation between columns can have."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gate.watch.arrays import Floats
from gate.watch.history import Relation


class Form(NamedTuple):
    """A formula for `a`, linear in each of its `operands`. The first `unordered` may change places."""

    operands: int
    unordered: int
    value: Callable[..., Floats]


ORDER, REVERSED = "a ≤ b", "the other way round"
# Simplest first. A form's text is stored, and `k` is a constant.
FORMS = {
    "a = k × b": Form(1, 1, lambda k, b: k * b),
    "a = b + c": Form(2, 2, lambda k, b, c: b + c),
    "a = k × b × c": Form(2, 2, lambda k, b, c: k * b * c),
    "a = b × (1 - c)": Form(2, 1, lambda k, b, c: b * (1 - c)),
    "a = b × (1 + c)": Form(2, 1, lambda k, b, c: b * (1 + c)),
    "a = k × (b + c)": Form(2, 2, lambda k, b, c: k * (b + c)),
    "a = k × b + c": Form(2, 1, lambda k, b, c: k * b + c),
    "a = b + c + d": Form(3, 3, lambda k, b, c, d: b + c + d),
    "a = b + c - d": Form(3, 2, lambda k, b, c, d: b + c - d),
    "a = b × c + d": Form(3, 2, lambda k, b, c, d: b * c + d),
    "a = b × c - d": Form(3, 2, lambda k, b, c, d: b * c - d),
    "a = b × c × d": Form(3, 3, lambda k, b, c, d: b * c * d),
    "a = b × c × (1 - d)": Form(3, 2, lambda k, b, c, d: b * c * (1 - d)),
    "a = b × c × (1 + d)": Form(3, 2, lambda k, b, c, d: b * c * (1 + d)),
    "a = (b + c) × d": Form(3, 2, lambda k, b, c, d: (b + c) * d),
    "a = (b - c) × d": Form(3, 1, lambda k, b, c, d: (b - c) * d),
}
# As much as a 32-bit float is off.
RELATIVE_ERROR = 1e-6


def residuals(relation: Relation, columns: Sequence[Floats]) -> Floats:
    if relation.form == ORDER:
        return np.maximum(columns[0] - columns[1], 0)
    return columns[0] - FORMS[relation.form].value(relation.constant, *columns[1:])


def excess(relation: Relation, columns: Sequence[Floats]) -> Floats:
    """Return how far each record is beyond the tolerance."""
    slack = 0 if relation.form == ORDER else RELATIVE_ERROR * abs(columns[0])
    return abs(residuals(relation, columns)) - (relation.tolerance + slack)


def breaks(relation: Relation, columns: Sequence[Floats]) -> Floats:
    """Return 1 for each record that breaks a relation, 0 for one that keeps it, and NaN for a null."""
    beyond = excess(relation, columns)
    return np.where(beyond == beyond, beyond > 0, np.nan)


def implied(relation: Relation, columns: Sequence[Floats], place: int) -> Floats:
    """Return the values that one column must have for an equation to hold."""
    zeros = np.zeros(len(columns[0]))
    at_zero, at_one = (
        residuals(relation, [*columns[:place], zeros + each, *columns[place + 1 :]]) for each in (0, 1)
    )
    return at_zero / (at_zero - at_one)


def written(relation: Relation) -> str:
    constant = f"{relation.constant:.4g}"
    form = relation.form.replace("k × ", "") if constant == "1" else relation.form
    names = dict(zip("abcd", (f"`{each}`" for each in relation.paths), strict=False)) | {"k": constant}
    return "".join(names.get(each, each) for each in form)

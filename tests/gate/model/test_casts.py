import math
from decimal import Decimal as D
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.model.arrow import arrow_type
from gate.model.casts import number_text, widen
from gate.model.columns import list_of
from registry.model.types import FLOAT64, INT32, INT64, Decimal, String, Time, Timestamp
from tests.support.column_values import LOSSES, WIDENINGS


def widened(values, old, new):
    array, lost = widen(pa.array(values, arrow_type(old)), old, new)
    assert array.type == arrow_type(new)
    return array.to_pylist(), lost


@pytest.mark.parametrize(("old", "new", "pairs"), WIDENINGS.values(), ids=WIDENINGS)
def test_a_widening_keeps_values_and_nulls(old, new, pairs):
    before, after = zip(*pairs, strict=True)
    assert widened([None, *before], old, new) == ([None, *after], [])


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        *LOSSES.values(),
        (FLOAT64, Decimal(10, 2), 19.999),
        (FLOAT64, Decimal(10, 2), math.nan),
        (FLOAT64, Decimal(10, 2), 1e8),
        (Decimal(10, 3), Decimal(10, 2), D("19.999")),
        (Decimal(38, 0), FLOAT64, D(2**53 + 1)),
        (Timestamp(6, True), Timestamp(9, True), 253_402_300_800_000_000),
    ],
)
def test_a_value_that_would_change_is_lost_and_never_rounded(old, new, value):
    assert widened([None, value], old, new) == ([None, None], [1])


def test_a_float_is_the_decimal_that_it_was_written_as():
    assert widened([19.99, -0.0, 1e7], FLOAT64, Decimal(10, 2)) == ([D("19.99"), 0, 10_000_000], [])


def test_a_list_is_lost_whole_and_its_neighbours_keep_their_items():
    lists = pa.array([[9], [], [1, 2**53 + 1], None, [2, None], [2**53 + 1]])[1:]
    array, lost = widen(pa.chunked_array([lists[:2], lists[2:]]), list_of(INT64), list_of(FLOAT64))
    assert (array.to_pylist(), lost) == ([[], None, None, [2.0, None], None], [1, 4])


@pytest.mark.parametrize(
    ("old", "new"),
    [(INT64, INT32), (String(), INT64), (Timestamp(6, True), Timestamp(6, False)), (Time(9), Time(6))],
)
def test_what_is_no_widening_is_a_bug(old, new):
    with pytest.raises(TypeError, match="does not widen"):
        widened([], old, new)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_a_floats_text_reads_back_and_is_spelled_one_way(floats):
    texts, _ = widened(floats, FLOAT64, String())
    assert [float(text) for text in texts] == floats
    assert texts == [number_text(value) for value in floats]
    assert not any("e" in text.lower() or text.endswith(".0") for text in texts)


@given(st.lists(st.integers(-(10**38) + 1, 10**38 - 1)), st.integers(0, 38), st.integers(0, 38))
def test_a_decimal_survives_exactly_if_it_fits(unscaled, old_scale, new_scale):
    values = [D(f"{number}e-{old_scale}") for number in unscaled]
    scaled = [Fraction(value) * 10**new_scale for value in values]
    fits = [each.denominator == 1 and abs(each) < 10**38 for each in scaled]
    assert widened(values, Decimal(38, old_scale), Decimal(38, new_scale)) == (
        [value if fit else None for value, fit in zip(values, fits, strict=True)],
        [index for index, fit in enumerate(fits) if not fit],
    )


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_an_integer_survives_as_a_float_exactly_if_one_equals_it(numbers):
    assert widened(numbers, INT64, FLOAT64)[0] == [float(n) if float(n) == n else None for n in numbers]

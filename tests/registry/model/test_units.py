from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.model.units import conversion_factor, is_known_unit, same_meaning, same_unit


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("ms", "milliseconds"),
        ("ms", "Millis"),
        ("µs", "us"),
        ("kg", "Kilograms"),
        ("km/h", "kilometres per hour"),
        ("km/h", "kph"),
        ("m/s^2", "m/s/s"),
        ("m²", "square meters"),
        ("USD", "usd"),
        ("USD cents", "USD_cents"),
        ("USD cents", "USD minor units"),
        ("USD per share", "USD/share"),
        ("%", "percent"),
        ("°C", "Celsius"),
        ("kWh", "kW*h"),
        ("furlongs  per fortnight", "furlongs/fortnight"),
    ],
)
def test_spellings_of_one_unit(a, b):
    assert same_unit(a, b)
    assert conversion_factor(a, b) == 1


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("USD cents", "USD", "1/100"),
        ("cents", "dollars", "1/100"),
        ("JPY minor units", "JPY", "1"),
        ("KWD minor units", "KWD", "1/1000"),
        ("GBp", "GBP", "1/100"),
        ("USD millions", "thousand USD", "1000"),
        ("USD cents per widget", "USD per widget", "1/100"),
        ("ms", "s", "1/1000"),
        ("h", "min", "60"),
        ("years", "months", "12"),
        ("miles", "km", "1.609344"),
        ("lbs", "kg", "0.45359237"),
        ("km/h", "m/s", "5/18"),
        ("L/100 km", "L/km", "1/100"),
        ("m3", "L", "1000"),
        ("MiB", "kB", "1048.576"),
        ("MB/s", "Mbps", "8"),
        ("mW", "MW", "1e-9"),
        ("basis points", "%", "1/100"),
    ],
)
def test_exact_factors(source, target, factor):
    assert conversion_factor(source, target) == Fraction(factor)
    assert conversion_factor(target, source) == 1 / Fraction(factor)
    assert same_unit(source, target) == (factor == "1")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("USD", "EUR"),
        ("cents", "EUR"),
        ("USD", "USD per share"),
        ("USD per share", "USD per lot"),
        ("degC", "degF"),
        ("degC", "K"),
        ("months", "days"),
        ("degrees", "rad"),
        ("kg", "m"),
        ("mb", "MB"),
        ("Mb", "MB"),
        ("Ms", "ms"),
        ("bps", "bp"),
        ("widgets", "gadgets"),
        ("m/s*kg", "m/s/kg"),
    ],
)
def test_units_with_no_factor(source, target):
    assert conversion_factor(source, target) is None
    assert not same_unit(source, target)


@pytest.mark.parametrize("text", ["USD cents", "EUR per share", "requests/s", "count", "none", "GiB", "1/s"])
def test_known_units(text):
    assert is_known_unit(text)


@pytest.mark.parametrize("text", ["", "UDS", "bps", "mb", "USD per widget", "m/", "0 m", "tons", "$"])
def test_unknown_and_ambiguous_units(text):
    assert not is_known_unit(text)


@given(st.text() | st.lists(st.sampled_from([*"/*^-20 ", "m", "per", "USD", "1e9", "square"])).map("".join))
def test_any_text_is_the_same_unit_as_itself(text):
    assert conversion_factor(text, f" {text} ") == 1


def test_meanings_ignore_case_and_spacing_only():
    assert same_meaning("Time in queue", " time\tIN  queue")
    assert not same_meaning("Gross amount", "Net amount")

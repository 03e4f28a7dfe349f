"""No two different units share a reading."""

from itertools import product

import pytest

from registry.model.unit_names import NAMES, SYMBOLS
from registry.model.units import conversion_factor, is_known_unit, same_unit

CURRENCIES = [symbol for symbol, unit in SYMBOLS.items() if symbol.isupper() and unit.bases == ((symbol, 1),)]


def in_every_case(text):
    return {"".join(letters) for letters in product(*({each.lower(), each.upper()} for each in text))}


@pytest.mark.parametrize(
    "spellings",
    [
        "GBps|gbps|Gbps|GBPs|GBP|GBp|Gbp",
        "Mbps|MBps|mbps|mBps",
        "ms|Ms|mS|MS|m|mₛ",
        "pens|PEN|PENs",
        "USD|USDS|USD1",
        "rad|rads|RAD",
        "mph|mphs",
        "10³ USD|103 USD",
        "10⁻³ m|10-3 m",
        "h|\N{PLANCK CONSTANT}",
        "g/kg|mL/L|ms/s",
    ],
)
def test_different_units_are_told_apart(spellings):
    for a, b in product(spellings.split("|"), repeat=2):
        assert same_unit(a, b) == (a == b), (a, b)


@pytest.mark.parametrize(
    "spellings",
    [
        "GBps|GB/s|8 Gbps",
        "GBP|gbp",
        "EUR|eur|Eur|Euros",
        "min|mins|Minutes",
        "mph|MPH",
        "mL|m\N{SCRIPT SMALL L}|㎖",
        "℃|°C",
        "kg CO₂|kg CO2",
        "10³ USD|10^3 USD",
        "mg/kg|ug/g|ppm",
    ],
)
def test_spellings_of_one_unit_stay_together(spellings):
    for a, b in product(spellings.split("|"), repeat=2):
        assert conversion_factor(a, b) == 1, (a, b)


def test_no_name_is_another_units_symbol_in_any_case_or_in_the_plural():
    for symbol, unit in SYMBOLS.items():
        for spelling in (symbol.lower(), f"{symbol.lower()}s"):
            assert NAMES.get(spelling, unit) == unit, symbol


def test_a_symbol_in_another_case_is_known_only_if_the_table_lists_it():
    for symbol in SYMBOLS:
        for spelling in in_every_case(symbol) | in_every_case(f"{symbol}s"):
            assert is_known_unit(spelling) == (spelling in SYMBOLS or spelling.lower() in NAMES), spelling


def test_no_currency_code_has_a_plural():
    assert len(CURRENCIES) > 50
    for code in CURRENCIES:
        assert same_unit(code, code.lower())
        known = {each for each in in_every_case(f"{code}s") if is_known_unit(each)}
        assert known == ({"GBps", "Gbps"} if code == "GBP" else set())

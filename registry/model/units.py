"""Compares units by what they denote, and meanings by their words."""

import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import lru_cache

from registry.model.unit_names import NAMES, SYMBOLS, Measure

_UNKNOWN = "?"
_LONGEST = 200
_DIVIDE = re.compile(r"/|(?:^| )per ", re.IGNORECASE)
_MULTIPLY = re.compile(r"[*·]")
_POWER = re.compile(r"(.*[^\d^ -])(?!1)\^?(-?[1-4])")  # A bare 1 is part of a name, as in USD1.
_EXPONENT = re.compile(r"(?<=\d)(?=[⁺⁻⁰¹²³⁴-⁹])")
_STYLES = ("<super>", "<sub>", "<font>", "<circle>")
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?(e-?[0-9]{1,2})?")
_POWER_WORDS = {"square": 2, "sq": 2, "cubic": 3}
_MULTIPLIERS = ("thousand", "million", "billion")


def same_unit(a: str, b: str) -> bool:
    return a == b or conversion_factor(a, b) == 1


def conversion_factor(source: str, target: str) -> Fraction | None:
    """Return the factor that converts a value in `source` to `target`, or None if no factor is exact."""
    old, new = _measure(source), _measure(target)
    # A share by mass (`g/kg`) is not one by volume (`mL/L`), though either may be written in percent.
    unlike_shares = old.cancelled and new.cancelled and old.cancelled != new.cancelled and not old.bases
    return old.scale / new.scale if old.bases == new.bases and not unlike_shares else None


def is_known_unit(text: str) -> bool:
    return not any(base.startswith(_UNKNOWN) for base, _ in _measure(text).bases)


def same_meaning(a: str, b: str) -> bool:
    return a == b or _letters(a) == _letters(b)


def _letters(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())


@lru_cache(maxsize=4096)
def _measure(text: str) -> Measure:
    """Parse a unit. An unknown word becomes a base unit, so `USD per widget` still converts to cents."""
    text = " ".join(_plain(text).replace("_", " ").split())
    if not text or len(text) > _LONGEST:
        return _unknown(text)
    above, *below = (part.strip() for part in _DIVIDE.split(text))
    if any(not part or _MULTIPLY.search(part) for part in below):
        return _unknown(text)  # People read a/b*c in two ways.
    factors = [(factor.strip(), 1) for factor in _MULTIPLY.split(above) if above]
    factors += [(part, -1) for part in below]
    return _product([(_term(term) or _unknown(term), power) for term, power in factors])


def _plain(text: str) -> str:
    """Fold the variants of a character, except where that changes the unit: 10³ is not 103, nor mₛ ms."""
    folded = (
        each
        if each.isalpha() and unicodedata.decomposition(each).startswith(_STYLES)
        else unicodedata.normalize("NFKC", each)
        for each in _EXPONENT.sub("^", text)
    )
    return unicodedata.normalize("NFC", "".join(folded))


def _unknown(text: str) -> Measure:
    return Measure(Fraction(1), ((_UNKNOWN + text, 1),))


def _product(factors: list[tuple[Measure, int]]) -> Measure:
    scale, powers = Fraction(1), Counter[str]()
    for measure, power in factors:
        scale *= measure.scale**power
        for base, own_power in measure.bases:
            powers[base] += own_power * power
    bases = tuple(sorted((base, power) for base, power in powers.items() if power))
    return Measure(scale, bases, frozenset(base for base, power in powers.items() if not power))


def _term(text: str) -> Measure | None:
    """Parse a unit with an optional power (`m2`, `square feet`) or multiplier (`100 km`, `USD millions`)."""
    if found := _named(text) or _multiplier(text):
        return found
    first, _, rest = text.partition(" ")
    if first.lower() in _POWER_WORDS and (unit := _named(rest)):
        return _product([(unit, _POWER_WORDS[first.lower()])])
    if (raised := _POWER.fullmatch(text)) and (unit := _named(raised[1])):
        return _product([(unit, int(raised[2]))])
    front, _, last = text.rpartition(" ")
    for number, name in ((first, rest.removeprefix("of ")), (last, front)):
        if (multiplier := _multiplier(number)) and (unit := _named(name)):
            return _product([(multiplier, 1), (unit, 1)])
    return None


def _named(text: str) -> Measure | None:
    return SYMBOLS.get(text) or NAMES.get(text.lower())


def _multiplier(text: str) -> Measure | None:
    if _NUMBER.fullmatch(text):
        return Measure(Fraction(text)) if Fraction(text) else None
    return _named(text) if text.lower().removesuffix("s") in _MULTIPLIERS else None

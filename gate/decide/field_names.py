"""Compares two field names by their words, to tell whether they may name the same thing."""

import re
from difflib import SequenceMatcher

from registry.model import paths
from registry.model.units import is_known_unit

# A name that gains or loses one of these measures something else.
QUALIFIERS = frozenset({"gross", "net", "min", "max", "avg", "mean", "old", "previous", "not"})

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def words_of(path: str) -> list[str]:
    return [each.lower() for each in _WORD.findall(str(paths.steps(path)[-1]))]


def is_unit(word: str) -> bool:
    return word == "cents" or is_known_unit(word) or is_known_unit(word.upper())


def differing_units(before: list[str], after: list[str]) -> set[str]:
    """Return the units that only one of two names has. A name of one letter is no unit's symbol."""
    letters = {words[0] for words in (before, after) if len("".join(words)) == 1}
    return set(filter(is_unit, (set(before) ^ set(after)) - letters))


def are_alike(before: list[str], after: list[str], *, is_text: bool) -> bool:
    """Tell whether two names differ only by a unit, by case, by a few letters or, for text, by a word.

    A number with a word more, such as `tax_amount`, usually measures something else.
    """
    first, second = ({word for word in words if not is_unit(word)} for words in (before, after))
    if first and second and (first == second or (is_text and (first < second or second < first))):
        return True
    is_respelled = len(before) == len(after) and not any(each.isdecimal() for each in first ^ second)
    likeness = SequenceMatcher(None, "".join(before), "".join(after)).ratio()
    return likeness == 1 or (is_respelled and likeness >= 0.9)

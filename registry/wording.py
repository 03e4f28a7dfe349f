"""The phrases that many messages share."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from unicodedata import normalize

_COMPARED_CHARACTERS = 60
_MOST_NAMED = 4


def shortened(text: str, characters: int = 120) -> str:
    return text if len(text) <= characters else f"{text[:characters]}..."


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " Did you mean `x`?" for the nearest known word, or "" if no word is near."""
    by_letters = {each.casefold(): each for each in known}
    nearest = get_close_matches(
        normalize("NFKC", word[:_COMPARED_CHARACTERS]).casefold(), by_letters, 1, cutoff
    )
    return f" Did you mean `{by_letters[nearest[0]]}`?" if nearest else ""


def suggestion_or_list(word: str, known: Collection[str], heading: str = "Use one of") -> str:
    """Return a suggestion of the nearest known word, or a list of all known words if none is near."""
    return suggestion(word, known) or f" {heading}: {', '.join(known) or 'none'}."


def listed(phrases: Sequence[str]) -> str:
    if len(phrases) > _MOST_NAMED:
        phrases = [*phrases[: _MOST_NAMED - 1], f"{len(phrases) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))


def partitions(numbers: Collection[int]) -> str:
    """Return "partition 3" or "partitions 1 and 3"."""
    return f"partition{'s' * (len(numbers) > 1)} {listed([str(each) for each in sorted(numbers)])}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_article(type_name: str) -> str:
    """Return "an int64" or "a date". The types that begin with u, such as uuid, take "a"."""
    return f"{'an' if type_name.startswith(tuple('aeio')) else 'a'} {type_name}"


def named(name: str, owner: str | None) -> str:
    return f"{name} (owner {owner})" if owner else name


def either(choices: Sequence[str]) -> str:
    """Join choices as "a, b or c"."""
    return " or ".join(filter(None, (", ".join(choices[:-1]), *choices[-1:])))

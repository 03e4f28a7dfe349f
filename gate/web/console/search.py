"""Matches what a person types in a search box."""

import re

_PIECE = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MOST_WORDS = 20


class Search:
    """Finds texts that have every typed word, in any case.

    Punctuation in a word does not count: `carrier fee`, `carrier_fee` and `carrierFee` find each other.
    """

    def __init__(self, typed: str) -> None:
        words = typed.split()[:_MOST_WORDS]
        pieces = [_PIECE.findall(_HUMP.sub(" ", word).lower()) for word in words]
        self._patterns = [
            re.compile(r"[\W_]{0,4}".join(map(re.escape, each or [word])))
            for word, each in zip(words, pieces, strict=True)
        ]
        self.pieces: list[str] = [piece for each in pieces for piece in each][:_MOST_WORDS]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def finds(self, *texts: str | None) -> bool:
        if not self._patterns:
            return True
        text = "\n".join(filter(None, texts)).lower()
        return all(each.search(text) for each in self._patterns)

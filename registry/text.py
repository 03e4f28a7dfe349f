"""Keeps secrets and control characters out of the text that people read."""

from collections.abc import Iterable
from urllib.parse import quote

# Ranges for a regular expression's character class. Each includes the one before.
CONTROL = r"\x00-\x1f"
CONTROL_OR_DELETE = CONTROL + r"\x7f"
UNPRINTABLE = CONTROL_OR_DELETE + r"\x80-\x9f\ud800-\udfff"
INVISIBLE = UNPRINTABLE + r"\u2028-\u202e\u2066-\u2069"  # line separators and changes of direction


def redacted(text: str, secrets: Iterable[str | None]) -> str:
    """Replace each secret, as it is or as a URL spells it, with `***`."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(quote(secret, safe="", errors="replace"), "***")
    return text

"""Makes users' text safe to print in a terminal, a log or a page."""

import re

from registry.text import INVISIBLE

_INVISIBLE = re.compile(f"[{INVISIBLE}]")


def printable(text: str, keep: str = "") -> str:
    """Spell out line breaks and other invisible characters as escapes, except those in `keep`."""
    return _INVISIBLE.sub(lambda c: c[0] if c[0] in keep else c[0].encode("unicode_escape").decode(), text)

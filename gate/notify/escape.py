"""Keeps producers' text from acting as markup, mentions or links in a notification.

Slack, Markdown and HTML each escape in their own way, and a webhook may pass text on to any of them. So each
character that any of them acts on is replaced with a lookalike.
"""

import re
import unicodedata

# The full-width form of an ASCII character is this far from it.
_WIDE = 0xFEE0
_ACTIVE = re.compile(
    r"""
      [<>@*~|#\\]
    | &(?=\#?\w+;)                            # an entity
    | (?<![^\W_])_ | _(?![^\W_])              # emphasis, but not within order_id
    | (?<=\])[(\[:] | \[(?!\])                # a link, but not legs[].km
    | :(?=//|[\w+-]+:) | (?<=mailto):         # an address, an emoji
    | (?<=www)\. | \.(?=[a-z][\w-]*[/?])      # an address with no scheme
    """,
    re.VERBOSE | re.IGNORECASE,
)


def plain(text: str, longest: int) -> str:
    """Return the text as one inert line of at most `longest` characters."""
    text = text if len(text) <= longest else f"{text[: longest - 3]}..."
    visible = "".join(" " if unicodedata.category(each)[0] in "CZ" else each for each in text)
    return _ACTIVE.sub(lambda found: chr(ord(found[0]) + _WIDE), visible.replace("`", "'"))

"""Template filters that format numbers, times, URLs and producers' text."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup

from gate.runtime.printable import printable
from registry import clock
from registry.wording import counted

_CODE = re.compile(r"`([^`]+)`")
_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"))


def visible(value: Any) -> Any:
    """Spell out control characters as escapes, since some would reorder the words around them."""
    if not isinstance(value, str):
        return value
    spelled = printable(value, keep="\t\n")
    return Markup(spelled) if isinstance(value, Markup) else spelled


def prose(sentence: str) -> Markup:
    """Escape a sentence for HTML, and mark what is in backticks as code."""
    parts = _CODE.split(sentence)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def hold_links(sentence: Markup, root: str) -> Markup:
    """Link each "in hold N" of an escaped sentence to that hold's page."""
    return Markup(re.sub(r" in (hold (\d+))", rf' in <a href="{root}holds/\2">\1</a>', str(sentence)))


def number(value: int | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,}"


def short(value: int | None) -> str:
    """Format a number, rounded to three digits and a suffix from ten thousand up."""
    rounded = float(f"{value or 0:.3g}")
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if (value or 0) >= 10_000 and rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return number(value)


def age(moment: datetime) -> str:
    seconds = int((clock.now() - moment).total_seconds())
    spans = (counted(seconds // size, unit) for size, unit in _UNITS if seconds >= size)
    return next(spans, counted(max(0, seconds), "second"))


def ago(moment: datetime) -> str:
    return f"{age(moment)} ago" if (clock.now() - moment).total_seconds() >= 60 else "just now"


def utc(moment: datetime, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return moment.astimezone(UTC).strftime(pattern)


def path_segment(name: str) -> str:
    """Quote a name as one segment of a URL's path."""
    return quote(name, safe="")


def query(**parameters: Any) -> str:
    """Return a query string, question mark included, of the parameters that are set."""
    return "?" + urlencode({key: value for key, value in parameters.items() if value})

"""How pages write numbers, times, addresses and producers' text."""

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
    """Control characters are spelled out, since some would reorder the words around them."""
    if not isinstance(value, str):
        return value
    spelled = printable(value, keep="\t\n")
    return Markup(spelled) if isinstance(value, Markup) else spelled


def prose(sentence: str) -> Markup:
    """What is in backticks becomes code. All of it is escaped."""
    parts = _CODE.split(sentence)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def number(value: int | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,}"


def short(value: int | None) -> str:
    """Three digits at most, from ten thousand up."""
    rounded = float(f"{value or 0:.3g}")
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if (value or 0) >= 10_000 and rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return number(value)


def ago(moment: datetime) -> str:
    seconds = int((clock.now() - moment).total_seconds())
    spans = (f"{counted(seconds // size, unit)} ago" for size, unit in _UNITS if seconds >= size)
    return next(spans, "just now")


def utc(moment: datetime, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return moment.astimezone(UTC).strftime(pattern)


def step(name: str) -> str:
    """A name as one step of a path."""
    return quote(name, safe="")


def query(**parameters: Any) -> str:
    """Those that are set, with the question mark."""
    return "?" + urlencode({key: value for key, value in parameters.items() if value})

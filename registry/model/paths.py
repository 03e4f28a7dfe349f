"""Paths name places in a schema: `ship.city`, `legs[].km`, `attrs{}`. The root's path is empty.

A name that is empty or could be mistaken for path syntax is written as a JSON string: `tags."a.b"`.
"""

import json
import re
from collections.abc import Iterable
from enum import Enum
from functools import reduce
from itertools import accumulate

from registry.errors import InputError

ROOT = ""

_PLAIN = r'[^.\[\]{}"\x00-\x1f]+'
_PLAIN_NAME = re.compile(_PLAIN)
_QUOTED = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*"'
_STEP = re.compile(rf"(?P<inside>\[\]|\{{\}})|(?:^|(?<=.)\.)(?:(?P<plain>{_PLAIN})|(?P<quoted>{_QUOTED}))")


class Inside(Enum):
    """A step into a collection rather than to a named field."""

    ITEMS = "[]"
    VALUES = "{}"


def child(parent: str, step: str | Inside) -> str:
    if not isinstance(step, str):
        return parent + step.value
    name = (
        step if step.isidentifier() or _PLAIN_NAME.fullmatch(step) else json.dumps(step, ensure_ascii=False)
    )
    return f"{parent}.{name}" if parent else name


def steps(path: str) -> list[str | Inside]:
    found: list[str | Inside] = []
    position = 0
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None:
            raise InputError(f"`{path}` is not a path. Write it like ship.city, legs[].km or attrs{{}}.")
        inside, plain, quoted = step.group("inside", "plain", "quoted")
        found.append(Inside(inside) if inside else plain or json.loads(quoted))
        position = step.end()
    return found


def join(steps_: Iterable[str | Inside]) -> str:
    return reduce(child, steps_, ROOT)


def canonical(path: str) -> str:
    return join(steps(path))


def in_option(path: str) -> str:
    """Write a path for an option such as PATH=VALUE, where a name that has an `=` must be quoted."""

    def quoted(name: re.Match[str]) -> str:
        return json.dumps(name[1], ensure_ascii=False) if "=" in (name[1] or "") else name[0]

    return re.sub(f"{_QUOTED}|({_PLAIN})", quoted, path)


def equals_signs(option: str) -> list[int]:
    """Return the place of each `=` in an option that is not inside a quoted name."""
    return [each.start() for each in re.finditer(f"{_QUOTED}|=", option) if each[0] == "="]


def parent(path: str) -> str:
    return join(steps(path)[:-1])


def within(path: str, ancestor: str) -> bool:
    """Return whether `path` is `ancestor` or lies below it."""
    if ancestor in (ROOT, path):
        return True
    return path.startswith(ancestor) and path[len(ancestor)] in ".[{"


def overlap(first: str, second: str) -> bool:
    return within(first, second) or within(second, first)


def ancestors(path: str) -> list[str]:
    """Return the paths that enclose `path`, outermost first, without the root."""
    return [] if path.isidentifier() else list(accumulate(steps(path)[:-1], child, initial=ROOT))[1:]


def rebase(path: str, old: str, new: str) -> str:
    """Return what `path` becomes when the field at `old` moves to `new`."""
    return new + path[len(old) :] if within(path, old) else path

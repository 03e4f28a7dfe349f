"""Compiles a JSON Schema's regular expressions so that neither compiling nor matching can run for long.

Most patterns run in linear time. Look-around and back-references need an engine that backtracks, so both
its steps and its input are capped.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jsonschema_rs

MAX_BACKTRACKS = 20_000
MAX_BACKTRACKED_LENGTH = 10_000
# Each look-around inside another multiplies the work by the length of the text.
MAX_INTRICATE_LENGTH = 256
MAX_PLAIN_LOOKS = 8
MAX_LOOKS = 32
MAX_COMPILED_BYTES = 256 * 2**20

LINEAR = jsonschema_rs.RegexOptions()
BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)

# The engine does not tell a compiled pattern's size, only whether it fits. The last is its own limit.
_SIZES = (2**15, 2**18, 2**21, 10 * 2**20)
_TOKEN = re.compile(
    r"(?P<look>\(\?<?[=!])|(?P<recall>\\[1-9k])|(?P<atomic>\(\?[>(]|[*+?}]\+|\\g)"
    r"|\\[pP]\{\w*\}|\\.|\[(?:\\.|[^\]\\])*+\]?|[()]",
    re.DOTALL,
)


class TooCostlyError(ValueError):
    """A valid pattern, or all of a schema's patterns together, would take too much work."""


@dataclass(frozen=True)
class Pattern:
    """A compiled pattern. `longest` caps the text that it is tried on, and is None if matching is linear."""

    text: str
    longest: int | None
    compiled: jsonschema_rs.Validator

    def matches(self, value: str) -> bool:
        return (self.longest is None or len(value) <= self.longest) and self.compiled.is_valid(value)


class Patterns:
    """The patterns of one schema. Each is compiled once, and all share one memory budget."""

    def __init__(self) -> None:
        self._known: dict[str, Pattern | None] = {}
        self._bytes = 0

    def get(self, text: str) -> Pattern | None:
        """Return the compiled pattern, or None if the text is invalid or too large for the engine."""
        if text not in self._known:
            self._known[text] = self._compile(text)
        return self._known[text]

    def _compile(self, text: str) -> Pattern | None:
        looks, intricate = _look_arounds(text)
        if looks > MAX_LOOKS:
            raise TooCostlyError(f"a pattern looks around or refers back more than {MAX_LOOKS} times")
        longest = MAX_INTRICATE_LENGTH if intricate or looks > MAX_PLAIN_LOOKS else MAX_BACKTRACKED_LENGTH
        for size in _SIZES:
            # The engine compiles each look-around apart, and holds each to the size.
            self._bytes += size * (looks + 1)
            if self._bytes > MAX_COMPILED_BYTES:
                raise TooCostlyError(
                    f"its patterns compile to more than {MAX_COMPILED_BYTES // 2**20} MiB; "
                    "`maxLength` is far smaller than a repeat such as .{1,4096}"
                )
            if compiled := _compiled(text, jsonschema_rs.RegexOptions(size_limit=size)):
                return Pattern(text, None, compiled)
            if compiled := _compiled(text, jsonschema_rs.FancyRegexOptions(MAX_BACKTRACKS, size_limit=size)):
                return Pattern(text, longest, compiled)
        return None


def patterns_in(document: Any) -> Iterator[tuple[str, str]]:
    """Yield every pattern with its keyword, from the whole document, since a `$ref` may point anywhere."""
    pending = [document]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if isinstance(node.get("pattern"), str):
                yield "pattern", node["pattern"]
            if isinstance(node.get("patternProperties"), dict):
                yield from (("patternProperties", text) for text in node["patternProperties"])


def _compiled(text: str, options: Any) -> jsonschema_rs.Validator | None:
    try:
        return jsonschema_rs.Draft7Validator({"pattern": text}, pattern_options=options)
    except ValueError:
        return None


def _look_arounds(text: str) -> tuple[int, bool]:
    """Count a pattern's look-arounds and back-references, and say whether they multiply the work."""
    count, intricate, looking = 0, False, [False]
    for token in _TOKEN.finditer(text):
        count += token.lastgroup is not None
        intricate |= token.lastgroup == "atomic" or (token.lastgroup is not None and looking[-1])
        if token[0].startswith("("):
            looking.append(looking[-1] or token.lastgroup is not None)
        elif token[0] == ")" and len(looking) > 1:
            looking.pop()
    return count, intricate

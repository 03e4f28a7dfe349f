"""Cuts `.proto` text into tokens, and reads the small parts of the grammar: names, numbers and strings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from registry.errors import SchemaError
from registry.wording import shortened

MAX_TOKENS = 150_000
MAX_NESTING = 32
MAX_NAME_CHARACTERS = 1000

# `(?!)` never matches. Without it, Python 3.11.2 goes on after the `/*` of a comment that is not closed.
BLANK = r"(?:[ \t\r\n\f\v\ufeff]++|//[^\n]*+|/\*(?s:.*?)\*/|(?!))*+"
_TOKEN = re.compile(
    BLANK
    + r"""(
        [A-Za-z_]\w*+
      | \.?\d(?:[eE][+-]\d|[\w.])*+
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
      | /(?!\*) | [-+=;:,.(){}\[\]<>]
      | (?P<stray>.) | \Z
    )""",
    re.ASCII | re.VERBOSE,
)
_INTEGER = re.compile(r"(?P<hex>0[xX][0-9a-fA-F]{1,32})|(?P<octal>0[0-7]{0,32})|[1-9]\d{0,32}")
_FLOAT = re.compile(r"(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?[fF]?")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))")
_ESCAPED = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_STRAY = {"/": "a comment is not closed", '"': "a string is not closed", "'": "a string is not closed"}


def line_fault(line: int, cause: str) -> SchemaError:
    return SchemaError(f"line {line}: {cause}" if line else cause)


def integer_of(text: str) -> int | None:
    """Return the value of a decimal, octal or hexadecimal integer, which may have a sign."""
    if not (found := _INTEGER.fullmatch(text.removeprefix("-"))):
        return None
    return int(text, 16 if found["hex"] else 8 if found["octal"] else 10)


def is_number(text: str) -> bool:
    return integer_of(text) is not None or _FLOAT.fullmatch(text.removeprefix("-")) is not None


def unescaped(text: str) -> str:
    """Return the string that a literal's content stands for. Raise ValueError for an unknown escape."""

    def replaced(found: re.Match[bytes]) -> bytes:
        octal, hexadecimal, unicode, letter = found.groups()
        if unicode:
            return chr(int(unicode[1:], 16)).encode(errors="surrogatepass")
        return bytes(
            [_ESCAPED.get(letter[0], -1) if letter else int(octal or hexadecimal, 8 if octal else 16)]
        )

    return _ESCAPE.sub(replaced, text.encode(errors="surrogatepass")).decode(errors="surrogateescape")


class Tokens:
    """A cursor over a text's tokens. `next` is the one ahead, and is empty at the end."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._found = _TOKEN.finditer(text)
        self._position = self._depth = self.count = 0
        self.line = 1
        self.next = ""
        self._advance()

    def take(self) -> str:
        if not (token := self.next):
            raise self.unexpected("more")
        self._advance()
        return token

    def accept(self, token: str) -> bool:
        if found := self.next == token:
            self._advance()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    @property
    def at_name(self) -> bool:
        return self.next.isidentifier()

    @property
    def at_string(self) -> bool:
        return self.next.startswith(('"', "'"))

    def name(self) -> str:
        if not self.at_name:
            raise self.unexpected("a name")
        return self._bounded(self.take())

    def dotted_name(self) -> str:
        name = ("." if self.accept(".") else "") + self.name()
        while self.accept("."):
            name = self._bounded(f"{name}.{self.name()}")
        return name

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        if (value := integer_of(self.next)) is None:
            raise self.unexpected("a whole number")
        self._advance()
        return sign * value

    def string(self) -> str:
        """Read a string, which may be written as several literals in a row."""
        if not self.at_string:
            raise self.unexpected("a string in quotes")
        parts = []
        while self.at_string:
            try:
                parts.append(unescaped(self.next[1:-1]))
            except (ValueError, OverflowError):
                raise self.fault("a string has an unknown escape. Write a backslash as `\\\\`.") from None
            self._advance()
        return "".join(parts).encode(errors="surrogateescape").decode(errors="surrogateescape")

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise self.fault(f"the text nests more than {MAX_NESTING} levels deep. Flatten it.")
        self._depth += 1
        yield
        self._depth -= 1

    def statements(self) -> Iterator[None]:
        """Read a block's braces, and yield before each statement in it."""
        self.expect("{")
        with self.nested():
            while not self.accept("}"):
                if not self.next:
                    raise self.unexpected("`}`")
                if not self.accept(";"):
                    yield

    def fault(self, cause: str) -> SchemaError:
        return line_fault(self.line, cause)

    def unexpected(self, wanted: str) -> SchemaError:
        found = f"found `{shortened(self.next, 40)}`" if self.next else "the text ends"
        return self.fault(f"expected {wanted}, but {found}.")

    def _bounded(self, name: str) -> str:
        if len(name) > MAX_NAME_CHARACTERS:
            raise self.fault(f"a name has more than {MAX_NAME_CHARACTERS:,} characters. Shorten it.")
        return name

    def _advance(self) -> None:
        found = next(self._found)
        self.next, start = found[1], found.start(1)
        self.line += self._text.count("\n", self._position, start)
        self._position = start
        self.count += 1
        if found["stray"]:
            raise self.fault(_STRAY.get(self.next, f"the character {self.next!a} has no place here") + ".")
        if self.count > MAX_TOKENS:
            raise SchemaError(f"it has more than {MAX_TOKENS:,} tokens. Split it into several files.")

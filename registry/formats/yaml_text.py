"""Parses YAML into the values that JSON has.

Values are built from the parser's events, because PyYAML's own loaders follow YAML 1.1 (`NO` is false,
`010` is 8), let a repeated key win silently, and put no bound on nesting or on what aliases expand to.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from registry.errors import SchemaError
from registry.formats.limits import MAX_TEXT_CHARACTERS, MAX_TEXT_DEPTH, MAX_TEXT_VALUES
from registry.formats.values import Spelled, shown

VERSION_KEYS = ("version", "parent_version")

_TOO_DEEP = f"the text nests more than {MAX_TEXT_DEPTH} levels deep."
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,400})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NO_BREAK = "\u00a0"
# Where a plain space would be syntax: in an indent, after `-`, `,` or `:`, and before `#`.
_MISPLACED_NO_BREAK = re.compile(f"^-?{_NO_BREAK}|:{_NO_BREAK}|{_NO_BREAK}#")
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_TAG}str")
_TAGS = (None, *_TEXT_TAGS, *(_TAG + name for name in ("int", "float", "bool", "null", "seq", "map")))


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


def parse_yaml(text: str) -> Any:
    """Return the text's one document, or None if it is empty. Raise SchemaError with the line and cause."""
    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the scanner looks ahead, so it may reach its limit first
            raise SchemaError(f"line {line}: {_TOO_DEEP}") from None
        lines = dict(enumerate(text.split("\n"), start=1))
        hint = " Indent with spaces, not tabs." if "\t" in lines.get(line, "").partition(":")[0] else ""
        for number in (error.context_mark.line + 1 if error.context_mark else line, line):
            if _NO_BREAK in lines.get(number, ""):
                hint = f" Line {number} has a no-break space. Replace it with a plain space."
        raise SchemaError(f"line {line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, UnicodeError):
        stray = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, stray.start() if stray else 0) + 1
        raise SchemaError(f"line {line}: a control character is in the text. Remove it.") from None


def _refuse(event: Any, cause: str) -> SchemaError:
    return SchemaError(f"line {event.start_mark.line + 1}: {cause}")


def _text(event: Any) -> str:
    """Return a key's or a scalar's text. YAML takes a no-break space for a letter, which would hide a key."""
    if not event.style and _MISPLACED_NO_BREAK.search(event.value):
        raise _refuse(event, "a no-break space is in place of a plain one. Replace it, or quote the text.")
    return str(event.value if event.style else event.value.rstrip(f" {_NO_BREAK}"))


def _scalar(event: Any, key: str | None) -> Any:
    text = _text(event)
    if event.style or event.tag in _TEXT_TAGS:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if key in VERSION_KEYS or not _FLOAT.fullmatch(text):
        return text
    return float(text) if repr(float(text)) == text else Spelled(text)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if found is not None and value is not None:
                    raise _refuse(event, "a second document starts here. Keep one in each file.")
                found = value if found is None else found
        return found

    def _value(self, event: Any, depth: int, key: str | None = None) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event, depth)
        if event.tag not in _TAGS:
            # Tags and aliases are never quoted in errors: either may be a password without its quotes.
            raise _refuse(event, "tags are not supported. Put quotes around a value that starts with `!`.")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = _Anchored(value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _refuse(event, "a key must be plain text. Put quotes around text with { or [ in it.")
            name = _text(event)
            if name in own:
                raise _refuse(event, f"the key {shown(name)} appears twice. Keep one.")
            self._count(event, 0, len(name), depth)
            value = self._value(next(self._events), depth, name)
            if name != "<<" or event.style:
                own[name] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _refuse(event, "`<<` merges mappings only.")
                merged |= {key: each for key, each in other.items() if key not in merged}
        return merged | own

    def _aliased(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise _refuse(
                event, "the alias has no anchor above it. Put quotes around text that starts with `*`."
            )
        self._count(event, anchored.values, anchored.characters, depth + anchored.height)
        return anchored.value

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_TEXT_DEPTH:
            raise _refuse(event, _TOO_DEEP)
        if self._values > MAX_TEXT_VALUES or self._characters > MAX_TEXT_CHARACTERS:
            raise _refuse(event, "with its aliases written out, the document is too large. Split it.")

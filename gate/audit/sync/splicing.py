"""Edits YAML or JSON text in place, so that comments, order and layout stay as they were (pure)."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import yaml

from gate.audit.field_lists import inline
from registry.documents import parse_document
from registry.errors import SchemaError
from registry.formats.editor import Uneditable

_SHARED = "that place in the file is shared by an anchor, or cannot be edited alone"


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def rewritten(text: str, document: Any) -> str:
    """Edit the text so that it parses as `document`."""

    def splices(text: str) -> Iterator[_Splice]:
        root = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)  # JSON may be indented with tabs.
        return _Splicer(text).splices(root, parse_document(text), document)

    try:
        planned = list(splices(text))
        if len(set(planned)) < len(planned):
            raise Uneditable(_SHARED)
        for _ in planned:  # Neighbours' splices may overlap, so each is worked out afresh.
            for start, end, replacement in islice(splices(text), 1):
                text = text[:start] + replacement + text[end:]
        if parse_document(text) == document:
            return text
    except (yaml.YAMLError, SchemaError, LookupError):
        pass
    raise Uneditable(_SHARED)


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text
        try:
            json.loads(text)
            self._is_json = True
        except ValueError:
            self._is_json = False

    def splices(self, node: Any, old: Any, new: Any) -> Iterator[_Splice]:
        if old == new:
            return
        both_lists = isinstance(old, list) and isinstance(new, list) and old and new
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() & new.keys():
            places = {key.value: at for at, (key, _) in enumerate(node.value)}
            for key in old.keys() & new.keys():
                if old[key] != new[key]:
                    yield from self.splices(node.value[places[key]][1], old[key], new[key])
            yield from (self._removal(node, places[key]) for key in old.keys() - new.keys())
            for key in (key for key in new if key not in old):
                yield self._addition(node, f"{self._written(key)}: {self._written(new[key])}")
        elif both_lists and len(new) == len(old):
            for at, now in enumerate(new):
                yield from self.splices(node.value[at], old[at], now)
        elif both_lists and len(new) == len(old) - 1:
            differing = (at for at, now in enumerate(new) if old[at] != now)
            yield self._removal(node, next(differing, len(new)))
        elif both_lists and new[:-1] == old:
            yield self._addition(node, self._written(new[-1]))
        else:
            yield _Splice(node.start_mark.index, self._end(node), self._written(new))

    def _written(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False) if self._is_json else inline(value)

    def _addition(self, node: Any, entry: str) -> _Splice:
        start, end = self._span(node, -1)
        indent = self._text[self._line_start(start) : start]
        if node.flow_style:
            return _Splice(end, end, f", {entry}" if indent.strip() else f",\n{indent}{entry}")
        lead = " " * len(indent) if isinstance(node, yaml.MappingNode) else indent
        end = self._block_end(start, end)
        return _Splice(end, end, f"\n{lead}{entry}")

    def _removal(self, node: Any, at: int) -> _Splice:
        """Remove an entry with its comments: those just above it, and those indented below it."""
        start, end = self._span(node, at)
        first, indent = self._line_start(start), self._indent(start)
        begins_line = not node.flow_style or not self._text[first:start].strip()
        while begins_line and first and self._line(first - 1).startswith(f"{indent}#"):
            first = self._line_start(first - 1)
        if not node.flow_style:
            return _Splice(first, self._block_end(start, end) + 1, "")
        start = first + len(indent) if begins_line else start
        if at + 1 < len(node.value):
            following = self._span(node, at + 1)[0]
            comments = self._text.find("#", self._line_end(end), following)
            return _Splice(start, following if comments < 0 else comments, "")
        previous = self._span(node, at - 1)[1]
        return _Splice(start if "#" in self._text[previous:start] else previous, end, "")

    def _span(self, node: Any, at: int) -> tuple[int, int]:
        entry = node.value[at]
        first, last = entry if isinstance(node, yaml.MappingNode) else (entry, entry)
        return first.start_mark.index, max(self._end(first), self._end(last))

    def _end(self, node: Any) -> int:
        """Return where a node's text ends. A block's own end mark lies past the comments that follow it."""
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return self._span(node, -1)[1]
        return len(self._text[: node.end_mark.index].rstrip())

    def _block_end(self, start: int, end: int) -> int:
        """Return where an entry's last line ends, counting the comments that are indented below it."""
        end = self._line_end(end)
        while re.match(rf"{self._indent(start)}\s+#", self._line(end + 1)):
            end = self._line_end(end + 1)
        return end

    def _line(self, position: int) -> str:
        return self._text[self._line_start(position) : self._line_end(position)]

    def _indent(self, position: int) -> str:
        line = self._line(position)
        return line.removesuffix(line.lstrip())

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        found = self._text.find("\n", position)
        return len(self._text) if found < 0 else found

"""Finds the line on which a file names a field, so that a finding can be shown beside it."""

import re
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path

from registry.documents import decode_text, read_bytes
from registry.errors import InputError
from registry.model import paths

# An Avro field's name, or a key in JSON or YAML.
_NAME = re.compile(r'"name"\s*:\s*"([^"\n]*)"|"([^"\n]*)"\s*:|(?<![\w$.-])([\w$.-]+):(?!\S)')


class Lines:
    """Goes by the order in which names appear, so a field of a reused type may have no line."""

    def __init__(self, file: Path | None) -> None:
        text = ""
        with suppress(InputError):
            text = decode_text(read_bytes(file)) if file else ""
        self._line_ends = [found.start() for found in re.finditer("\n", text)]
        self._places: dict[str, list[int]] = {}
        for found in _NAME.finditer(text):
            self._places.setdefault(found[1] or found[2] or found[3], []).append(found.start())

    def of(self, path: str) -> int | None:
        """The line of the path's last name; else of the nearest enclosing one that the file has."""
        position = -1
        for step in paths.steps(path):
            if isinstance(step, str):
                places = self._places.get(step, [])
                following = bisect_right(places, position)
                if following == len(places):
                    break
                position = places[following]
        return bisect_right(self._line_ends, position) + 1 if position >= 0 else None

"""Cuts JSON text into records: JSON lines, top-level arrays, or objects one after another in any layout.

A line ending bounds the damage in JSON lines, so a malformed line is passed on, and is dead-lettered alone.
Elsewhere nothing says where the next record begins, so damage is an error.
The ledger knows a record by its number in the file, so a release must never cut a file differently.
"""

import io
import re
from collections.abc import Iterator
from itertools import groupby

from gate.sources.json_window import CHUNK_BYTES, SPACE, NotJsonError, NumberedRecord, TextWindow, is_json
from registry.errors import InputError

_SAMPLE_LINES = 100


def json_records(content: io.BufferedIOBase) -> Iterator[list[NumberedRecord]]:
    """Yield each record's line number and own text in UTF-8, in one group for each read of the file."""
    window = TextWindow(content)
    for _, group in groupby(_records(window), lambda _: window.reads):
        yield list(group)


def _records(window: TextWindow) -> Iterator[NumberedRecord]:
    window.advance(0)
    newline = window.newline = "\r" if "\r" in window.text and "\n" not in window.text else "\n"
    sample = window.utf8(0, len(window.text)).split(newline.encode(), _SAMPLE_LINES)[:_SAMPLE_LINES]
    if not (sample := [line.rstrip() for line in sample if line.strip()]):
        return iter(())
    if _is_array(sample):
        return _array_items(window)
    if (is_lines := _is_lines(sample)) or sample[0].startswith(b"{"):
        return _objects(window, newline, is_lines)
    table = any(separator in sample[0] for separator in b",;\t|") and b"\0" not in sample[0]
    what = "it looks like CSV" if table else f"{window.place()} begins no JSON object or array"
    raise InputError(f"it is neither Avro nor JSON: {what}. Convert it to JSON lines or Avro.")


def _is_array(sample: list[bytes]) -> bool:
    """Return whether the first line opens an array, and is not a stray line such as `[INFO] started`."""
    second = b"".join(sample[1:2]).strip()
    goes_on = sample[0].endswith((b"[", b",", b":")) or not (second.startswith(b"{") and is_json(second))
    return sample[0].startswith(b"[") and goes_on


def _is_lines(sample: list[bytes]) -> bool:
    """Return whether the text is JSON lines: one line is a whole object, or most lines begin an object."""
    if any(line.startswith(b"{") and line != b"{}" and is_json(line) for line in sample):
        return True
    begun = [line for line in map(bytes.strip, sample) if line.startswith(b'{"') and not line.endswith(b",")]
    return 2 * len(begun) > len(sample)


def _array_items(window: TextWindow) -> Iterator[NumberedRecord]:
    """Yield the items of one array, or of several in a row, as when an API's pages were saved to one file."""
    while window.peek():
        if window.peek() != "[":
            raise window.error("text follows the end of the array")
        more = window.advance(1) != "]"
        while more:
            end = window.value_end(0)
            yield window.line(), window.utf8(0, end)
            if more := window.advance(end) == ",":
                window.advance(1)
            elif window.peek() != "]":
                raise window.error("expecting ',' or ']'")
        window.advance(1)


def _objects(window: TextWindow, newline: str, is_lines: bool) -> Iterator[NumberedRecord]:
    """Yield each line that is one value. Parse any other line, and pass it on whole if it is malformed."""
    while window.peek():
        if lines := window.take_whole_lines(newline):
            yield from lines
            window.advance(0)
            continue
        line = window.line()
        try:
            objects, end = _objects_on_line(window, newline)
        except NotJsonError:
            if not is_lines:
                raise
            end = window.run_end(re.compile(f"[^{newline}]*"))
            objects = [(line, window.utf8(0, end).rstrip(b"\r"))]
        yield from objects
        window.advance(end)


def _objects_on_line(window: TextWindow, newline: str) -> tuple[list[NumberedRecord], int]:
    """Return the objects that share the next line, or span it and later ones, and where they end."""
    objects: list[NumberedRecord] = []
    at = size = 0
    while window.peek(at) and size < CHUNK_BYTES:  # the whole file may be this one line
        if window.peek(at) != "{":
            raise window.error("expecting an object", at)
        end = window.value_end(at)
        objects.append((window.line(at), window.utf8(at, end)))
        at = window.run_end(SPACE, end)
        space = window.utf8(end, at)
        if newline.encode() in space:
            break
        size += len(objects[-1][1]) + len(space)
    return objects, at

"""Cuts JSON text into records: JSON lines, a top-level array, or objects one after another in any layout.

A line ending bounds the damage in JSON lines, so a malformed line is passed on for the gate to set aside.
Elsewhere nothing says where the next record begins, so damage is an error.
"""

import io
from collections.abc import Generator, Iterator

import msgspec

from gate.sources.json_scanner import CHUNK_BYTES, NotJsonError, Scanner, check_json
from registry.errors import InputError

_SAMPLE_LINES = 100


def json_records(content: io.BufferedIOBase) -> Iterator[list[bytes]]:
    """Records in groups, each without the space around it."""
    scanner = Scanner(content)
    start = scanner.skip_space(0)
    newline = "\r" if "\r" in scanner.text and "\n" not in scanner.text else "\n"
    sample = scanner.data[start:].split(newline.encode(), _SAMPLE_LINES)[:_SAMPLE_LINES]
    if not (sample := [line.rstrip() for line in sample if line.strip()]):
        return
    try:
        if _is_array(sample):
            yield from _arrays(scanner, start)
        elif (by_line := _is_lines(sample)) or sample[0].startswith(b"{"):
            yield from _objects(scanner, start, newline, by_line)
        else:
            table = any(separator in sample[0] for separator in b",;\t|") and b"\0" not in sample[0]
            what = "it looks like CSV" if table else f"{scanner.place(start)} begins no JSON object or array"
            raise InputError(f"it is neither Avro nor JSON: {what}. Convert it to JSON lines or Avro.")
    except NotJsonError as error:
        problem = "the file ends too early" if error.position >= len(scanner.text) else error
        place = scanner.place(error.position)
        raise InputError(f"its JSON is damaged at {place}: {problem}. Mend it or export it again.") from None


def _is_object(line: bytes) -> bool:
    try:
        check_json(line)
    except (msgspec.DecodeError, RecursionError):
        return False
    return line.startswith(b"{")


def _is_array(sample: list[bytes]) -> bool:
    """Not if the bracket only begins a stray first line, such as `[INFO] started`."""
    goes_on = sample[0].endswith((b"[", b",", b":"))
    return sample[0].startswith(b"[") and (goes_on or len(sample) == 1 or not _is_object(sample[1].strip()))


def _is_lines(sample: list[bytes]) -> bool:
    if any(_is_object(line) and line != b"{}" for line in sample):
        return True
    begun = [line for line in map(bytes.strip, sample) if line.startswith(b'{"') and not line.endswith(b",")]
    return 2 * len(begun) > len(sample)


def _arrays(scanner: Scanner, at: int) -> Iterator[list[bytes]]:
    """Several arrays may follow each other, as when the pages of an API were saved to one file."""
    group: list[bytes] = []
    while at < len(scanner.text):
        if scanner.text[at] != "[":
            raise NotJsonError("text follows the end of the array", at)
        at = scanner.skip_space(at + 1)
        more = not scanner.text.startswith("]", at)
        while more:
            end = scanner.value_end(at)
            group.append(scanner.data[at:end])
            at = scanner.skip_space(end)
            if more := scanner.text.startswith(",", at):
                at = scanner.skip_space(at + 1)
            elif not scanner.text.startswith("]", at):
                raise NotJsonError("expecting ',' or ']'", at)
            if at >= CHUNK_BYTES:
                yield group
                group, at = [], scanner.release(at)
        at = scanner.skip_space(at + 1)
    yield group


def _objects(scanner: Scanner, at: int, newline: str, by_line: bool) -> Iterator[list[bytes]]:
    while (at := scanner.skip_space(scanner.release(at))) < len(scanner.text):
        lines, end = _whole_lines(scanner.data, at, newline.encode())
        if lines:
            yield lines
            at = end
        else:
            at = yield from _irregular_line(scanner, at, newline, by_line)


def _whole_lines(data: bytes, at: int, newline: bytes) -> tuple[list[bytes], int]:
    """The quick way: the run of lines that each hold one value, and where it ends."""
    lines = []
    try:
        while (end := data.find(newline, at)) >= 0:
            if line := data[at:end].strip():
                check_json(line)
                lines.append(line)
            at = end + 1
    except (msgspec.DecodeError, RecursionError):
        pass
    return lines, at


def _irregular_line(
    scanner: Scanner, start: int, newline: str, by_line: bool
) -> Generator[list[bytes], None, int]:
    """Objects that share a line or span several, or else a malformed line. Returns where they end."""
    found: list[bytes] = []
    at = start
    try:
        while at < len(scanner.text):
            if scanner.text[at] != "{":
                raise NotJsonError("expecting an object", at)
            end = scanner.value_end(at)
            found.append(scanner.data[at:end])
            at = scanner.skip_space(end)
            if newline in scanner.text[end:at]:
                break
            if at - start >= CHUNK_BYTES:  # the whole file may be this one line
                yield found
                start = at = scanner.release(at)
                found = []
    except NotJsonError:
        if not by_line:
            raise
        at = scanner.find(newline, start)
        found = [scanner.data[start:at].rstrip(b"\r")]
    yield found
    return at

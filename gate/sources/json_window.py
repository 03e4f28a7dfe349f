"""A sliding window over a JSON file's text, in which the standard library's parser finds where values end."""

import codecs
import io
import json
import re

import msgspec

from registry.errors import InputError
from registry.formats.json_text import syntax_cause

CHUNK_BYTES = 2**18
MAX_RECORD_BYTES = 32 * 2**20

# Besides JSON's own spaces: the separator of RFC 7464, and byte order marks left by joining files.
SPACE = re.compile(r"[ \t\r\n\x1e\ufeff]*")
_LOOKAHEAD = 3  # decides whether a line at the end of a read is seen whole, so it must not shrink
_LONGEST_TOKEN = len("-Infinity")
# This parser only finds where a value ends. The decoder judges each record's text and numbers later.
_PARSER = json.JSONDecoder(parse_int=len, parse_float=len)
_check_json = msgspec.json.Decoder(msgspec.Raw).decode

# The line on which a record begins, and its text.
NumberedRecord = tuple[int, bytes]


def is_json(line: bytes) -> bool:
    try:
        _check_json(line)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


class NotJsonError(InputError):
    """The text is not JSON. The message gives the line, the column and the cause."""


class TextWindow:
    """The part of a file that is in memory. Offsets count from `start`, the first unread character."""

    def __init__(self, content: io.BufferedIOBase) -> None:
        self.encoding = json.detect_encoding(content.read(4))
        content.seek(0)
        # Invalid characters are carried through, so that only their record is dead-lettered.
        self._errors = "surrogateescape" if self.encoding.startswith("utf-8") else "surrogatepass"
        chunks = iter(lambda: content.read(CHUNK_BYTES), b"")
        self._chunks = codecs.iterdecode(chunks, self.encoding, self._errors)
        self.text, self.start, self.reads = "", 0, 0
        self._line, self._column = 1, 1  # of the first character in `text`
        self.newline = "\n"
        self._counted_to, self._counted_lines = 0, 1  # `line` has counted up to this position in `text`
        self._read_more()

    def line(self, offset: int = 0) -> int:
        """Return the number of the line at an offset, which must not lie before one that was asked for."""
        self._counted_lines += self.text.count(self.newline, self._counted_to, self.start + offset)
        self._counted_to = max(self._counted_to, self.start + offset)
        return self._counted_lines

    def peek(self, offset: int = 0) -> str:
        """Return the character at an offset that the window has reached, or "" at the end of the file."""
        return self.text[self.start + offset : self.start + offset + 1]

    def utf8(self, begin: int, end: int) -> bytes:
        return self.text[self.start + begin : self.start + end].encode(errors=self._errors)

    def advance(self, offset: int) -> str:
        """Move `start` past an offset and the space after it, and return the next character."""
        self.start += offset
        space = self.run_end(SPACE)  # may move `start`
        self.start += space
        return self.peek()

    def take_whole_lines(self, newline: str) -> list[NumberedRecord]:
        """Move `start` past the lines in the window that each hold one value, and return those lines."""
        lines, at, number = [], self.start, self.line()
        while (end := self.text.find(newline, at)) >= 0:
            if line := self.text[at:end].encode("utf-8", self._errors).strip():
                if not is_json(line):
                    break
                lines.append((number, line))
            at, number = end + 1, number + 1
        if lines:
            self.start = at
        return lines

    def run_end(self, run: re.Pattern[str], offset: int = 0) -> int:
        """Return the offset at which a run of characters ends, reading on while it fills the window."""
        while found := run.match(self.text, self.start + offset):
            offset = found.end() - self.start
            if found.end() + _LOOKAHEAD <= len(self.text) or not self._read_more():
                break
        return offset

    def value_end(self, offset: int) -> int:
        """Return the offset at which the value that begins at `offset` ends, or raise NotJsonError."""
        while True:
            try:
                end = _PARSER.raw_decode(self.text, self.start + offset)[1]
            except RecursionError:
                raise self.error("nested too deeply", offset) from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if not (cut_off and self._read_more()):
                    raise self.error(syntax_cause(error), error.pos - self.start) from None
            else:
                if not (self._is_near_end(end) and self._read_more()):  # a number may go on
                    return end - self.start
            while self._is_truncated(offset) and self._read_more():
                pass

    def error(self, cause: str, offset: int = 0) -> NotJsonError:
        damage = f"{self.place(offset)}: {cause if self.peek(offset) else 'the file ends too early'}"
        return NotJsonError(f"its JSON is damaged at {damage}. Fix it or export it again.")

    def place(self, offset: int = 0) -> str:
        return "line {}, column {}".format(*self._line_and_column(self.start + offset))

    def _read_more(self) -> bool:
        """Drop the text before `start` and read on. Return False at the end of the file."""
        held = len(self.utf8(0, len(self.text)))
        if held > MAX_RECORD_BYTES:
            limit = f"{MAX_RECORD_BYTES >> 20} MiB"
            raise InputError(f"the record at {self.place()} is over {limit}. Split it up.")
        # Doubling the window keeps the retries on a long record linear.
        chunks = 1 + min(held, MAX_RECORD_BYTES - held) // CHUNK_BYTES
        try:
            more = "".join(next(self._chunks, "") for _ in range(chunks))
        except UnicodeDecodeError as error:
            raise InputError(
                f"it begins like {self.encoding.upper()} text, but is not ({error.reason}). "
                "Save it as JSON in UTF-8."
            ) from None
        if more:
            self._line, self._column = self._line_and_column(self.start)
            self.line()
            self._counted_to -= self.start
            self.text, self.start, self.reads = self.text[self.start :] + more, 0, self.reads + 1
        return bool(more)

    def _is_truncated(self, offset: int) -> bool:
        """Return whether a value is unfinished. Unlike the parser, this builds no objects to find out."""
        try:
            _check_json(self.utf8(offset, len(self.text)))
        except (msgspec.DecodeError, RecursionError) as error:
            return "truncated" in str(error)
        return False

    def _is_near_end(self, position: int) -> bool:
        return position + _LONGEST_TOKEN >= len(self.text)

    def _line_and_column(self, position: int) -> tuple[int, int]:
        lines = self.text.count("\n", 0, position)
        column = position - self.text.rfind("\n", 0, position) if lines else self._column + position
        return self._line + lines, column

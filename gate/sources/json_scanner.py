"""A window that slides over JSON text and finds where values end."""

import codecs
import io
import json
import re
from collections.abc import Iterator

import msgspec

from registry.errors import InputError
from registry.formats.json_text import syntax_cause

CHUNK_BYTES = 2**18
MAX_RECORD_BYTES = 32 * 2**20

# Besides JSON's own spaces: the separator of RFC 7464, and byte order marks left by joining files.
_SPACE = re.compile(r"(?:[ \t\r\n\x1e]+|\xef\xbb\xbf)*+")
_LONG_BYTES = 4 * CHUNK_BYTES
_LONGEST_TOKEN = len("-Infinity")
# It only finds ends. Whether a record's text and numbers are acceptable is judged later, for it alone.
_PARSER = json.JSONDecoder(parse_int=len, parse_float=len)

check_json = msgspec.json.Decoder(msgspec.Raw).decode


class NotJsonError(Exception):
    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem)
        self.position = position


class Scanner:
    """`data` is UTF-8, and `text` is the same bytes read as Latin-1, so that positions hold for both.

    Positions stay valid until `release` is called.
    """

    def __init__(self, content: io.BufferedIOBase) -> None:
        self._chunks = _utf8_chunks(content)
        self._lines_released = self._columns_released = 0
        self.data, self.text = b"", ""
        self.extend(0)

    def extend(self, record_start: int) -> bool:
        """Reads more, and says whether there was any. Doubling keeps the retries on a long record linear."""
        held = len(self.data) - record_start
        if held > MAX_RECORD_BYTES:
            place = self.place(record_start)
            raise InputError(f"the record at {place} is over {MAX_RECORD_BYTES >> 20} MiB. Split it up.")
        chunks = 1 + min(held, MAX_RECORD_BYTES - held) // CHUNK_BYTES
        if not (more := b"".join(next(self._chunks, b"") for _ in range(chunks))):
            return False
        self.data += more
        self.text += more.decode("latin-1")
        return True

    def release(self, position: int) -> int:
        """Lets go of what lies before a position, and returns that position's new number."""
        if position < CHUNK_BYTES:
            return position
        self._lines_released, self._columns_released = self._line_and_column(position)
        self.data, self.text = self.data[position:], self.text[position:]
        return 0

    def skip_space(self, position: int) -> int:
        """The next position that holds something, or the end of the file."""
        start = position  # Space is held in memory as a record is, so it has the same limit.
        while True:
            space = _SPACE.match(self.text, position)
            position = space.end() if space else position
            if position + len(codecs.BOM_UTF8) <= len(self.text) or not self.extend(start):
                return position

    def find(self, character: str, start: int) -> int:
        """Its next position, or the end of the file."""
        while (found := self.text.find(character, start)) < 0:
            if not self.extend(start):
                return len(self.text)
        return found

    def value_end(self, start: int) -> int:
        while True:
            if self._goes_on(start) and self.extend(start):
                continue
            try:
                end = _PARSER.raw_decode(self.text, start)[1]
            except RecursionError:
                raise NotJsonError("nested too deeply", start) from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if not (cut_off and self.extend(start)):
                    raise NotJsonError(syntax_cause(error), error.pos) from None
            else:
                if not (self._is_near_end(end) and self.extend(start)):  # a number may go on
                    return end

    def place(self, position: int) -> str:
        line, column = self._line_and_column(position)
        return f"line {line + 1}, column {column + 1}"

    def _goes_on(self, start: int) -> bool:
        """Whether a long value is still unfinished. Unlike the parser, this builds no objects to find out."""
        if len(self.data) - start < _LONG_BYTES:
            return False
        try:
            check_json(memoryview(self.data)[start:])
        except (msgspec.DecodeError, RecursionError) as error:
            return "truncated" in str(error)
        return False

    def _is_near_end(self, position: int) -> bool:
        return position + _LONGEST_TOKEN >= len(self.text)

    def _line_and_column(self, position: int) -> tuple[int, int]:
        line_start = self.text.rfind("\n", 0, position) + 1
        column = len(self.data[line_start:position].decode(errors="replace"))
        line = self._lines_released + self.text.count("\n", 0, position)
        return line, column if line_start else self._columns_released + column


def _utf8_chunks(content: io.BufferedIOBase) -> Iterator[bytes]:
    chunk = content.read(CHUNK_BYTES)
    encoding = json.detect_encoding(chunk)
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    chunk = chunk.removeprefix(codecs.BOM_UTF8)
    try:
        while chunk:
            yield (
                chunk
                if encoding.startswith("utf-8")
                else decoder.decode(chunk).encode(errors="surrogatepass")
            )
            chunk = content.read(CHUNK_BYTES)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise InputError(
            f"it begins like {encoding.upper()} text, but is not ({error.reason}). Save it as JSON in UTF-8."
        ) from None

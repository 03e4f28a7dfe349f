"""Cuts an Avro container file into its datums. Libraries give decoded values, but the gate needs bytes."""

import bz2
import io
import itertools
import lzma
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from gate.decode.avro.datum_reader import MalformedError, SingleReader
from gate.decode.avro.plan import plan
from registry.errors import InputError
from registry.files import AVRO_MAGIC
from registry.formats.source import SchemaSource

MAX_BLOCK_BYTES = 512 * 2**20
MAX_BLOCK_RECORDS = 10_000_000

_SYNC_SIZE = 16
_GROUP_RECORDS = 100_000
_TOO_LARGE = f"it claims more than {MAX_BLOCK_BYTES >> 20} MiB"


class AvroContainer:
    def __init__(self, content: io.BufferedIOBase) -> None:
        self._content = content
        try:
            self._take(len(AVRO_MAGIC))
            metadata = dict(self._metadata())
            self._sync = self._take(_SYNC_SIZE)
            self.source = SchemaSource("AVRO", metadata[b"avro.schema"].decode())
        except MalformedError as error:
            raise InputError(f"its Avro header is damaged: {error}. Fetch or export it again.") from None
        except (KeyError, UnicodeDecodeError):
            raise InputError("its Avro header has no readable schema. Fetch or export it again.") from None
        codec = metadata.get(b"avro.codec", b"null").decode(errors="replace")
        if codec not in _CODECS:
            raise InputError(f"its Avro codec {codec!r} is unknown. Use one of {', '.join(_CODECS)}.")
        self._decompress = _CODECS[codec]
        self._reader = SingleReader(plan(self.source))

    def blocks(self) -> Iterator[list[bytes]]:
        """Yield the datums in groups. A block is checked whole before any of its datums is yielded."""
        records = 0
        for number in itertools.count(1):
            start = self._content.tell()
            if not (first := self._content.read(1)):
                return
            try:
                data, ends = self._block(self._long(first))
            except MalformedError as error:
                raise InputError(
                    f"Avro block {number} (at byte {start}, after {records} records) is damaged: {error}. "
                    "Fetch or export the file again."
                ) from None
            records += len(ends) - 1
            for at in range(0, len(ends) - 1, _GROUP_RECORDS):
                yield [data[a:b] for a, b in itertools.pairwise(ends[at : at + _GROUP_RECORDS + 1])]

    def _block(self, count: int) -> tuple[bytes, Sequence[int]]:
        """Read a block, and return its decompressed bytes and the offsets between its datums."""
        if count > MAX_BLOCK_RECORDS:
            raise MalformedError(f"it claims {count} records, and a block may hold {MAX_BLOCK_RECORDS:,}")
        stored = self._take(self._long())
        if self._take(_SYNC_SIZE) != self._sync:
            raise MalformedError("its sync marker is wrong")
        try:
            data = self._decompress(stored)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
            raise MalformedError(f"it does not decompress ({error})") from None
        if len(data) > MAX_BLOCK_BYTES:
            raise MalformedError(_TOO_LARGE)
        if not 0 <= count <= (len(data) or MAX_BLOCK_RECORDS):
            raise MalformedError(f"it claims {count} records in {len(data)} bytes")
        ends = array("q", [0])
        for _ in range(count):
            ends.append(self._reader.read_at(data, ends[-1])[1])
        if ends[-1] != len(data):
            raise MalformedError("bytes remain after its last record")
        return data, ends

    def _metadata(self) -> Iterator[tuple[bytes, bytes]]:
        while count := self._long():
            if count < 0:
                self._long()  # the entries' size in bytes
            for _ in range(abs(count)):
                yield self._take(self._long()), self._take(self._long())

    def _long(self, encoded: bytes = b"") -> int:
        while not encoded or (encoded[-1] & 0x80 and len(encoded) < 10):
            encoded += self._take(1)
        value = _varint(encoded)
        return (value >> 1) ^ -(value & 1)

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= MAX_BLOCK_BYTES:
            raise MalformedError("a length is negative" if size < 0 else _TOO_LARGE)
        data = self._content.read(size)
        if len(data) < size:
            raise MalformedError("the file ends too early")
        return data


def _varint(data: bytes) -> int:
    value = 0
    for position, byte in enumerate(data[:10]):
        value |= (byte & 0x7F) << (7 * position)
        if byte < 0x80:
            break
    return value


def _snappy(stored: bytes) -> bytes:
    if (size := _varint(stored)) > MAX_BLOCK_BYTES:
        raise MalformedError(_TOO_LARGE)
    data: bytes = pa.decompress(stored[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(data) != int.from_bytes(stored[-4:], "big"):
        raise MalformedError("its checksum is wrong")
    return data


def _bounded(stream: io.BufferedIOBase) -> bytes:
    """Read a stream to just past the limit, so that a small block cannot expand to fill the memory."""
    data = bytearray()
    with stream:
        while len(data) <= MAX_BLOCK_BYTES and (more := stream.read(2**18)):
            data += more
    return bytes(data)


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda stored: zlib.decompressobj(-zlib.MAX_WBITS).decompress(stored, MAX_BLOCK_BYTES + 1),
    "snappy": _snappy,
    "zstandard": lambda stored: _bounded(pa.CompressedInputStream(pa.BufferReader(stored), "zstd")),
    "bzip2": lambda stored: _bounded(bz2.BZ2File(io.BytesIO(stored))),
    "xz": lambda stored: _bounded(lzma.LZMAFile(io.BytesIO(stored))),  # noqa: SIM115
}

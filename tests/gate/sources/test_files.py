import gzip
import hashlib
import io
import json
import os
import tracemalloc
import zlib

import pyarrow as pa
import pytest
from fastavro import _write_py
from hypothesis import given
from hypothesis import strategies as st

from gate.sources import avro_container, json_records, json_window
from gate.sources.files import open_file
from registry.errors import InputError
from tests.support.avro_strategies import encode, record

A, B, C = b'{"n":1.10}', b'{"s":"}{\\"\xc3\xa9"}', b'{"l":[{}]}'
PRETTY = b'{\n  "n": [\n    {"m": 1}\n  ]\n}'
LINES = b"\n".join([A, B, C]) + b"\n"
SCHEMA = record(id="long", name="string")
ROWS = [{"id": n, "name": "x" * (n % 7)} for n in range(500)]
SYNC = b"0123456789abcdef"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "data").write_bytes(content)
        return list(open_file(tmp_path / "data").records())

    return read


LAYOUTS = {
    "lines": (LINES, [A, B, C]),
    "no last newline": (LINES[:-1], [A, B, C]),
    "CRLF": (LINES.replace(b"\n", b"\r\n"), [A, B, C]),
    "CR": (LINES.replace(b"\n", b"\r"), [A, B, C]),
    "blank lines and indents": (b"\n \n" + LINES.replace(b"\n", b" \n\n\t"), [A, B, C]),
    "BOM": (b"\xef\xbb\xbf" + LINES, [A, B, C]),
    "two files with a BOM, joined": ((b"\xef\xbb\xbf" + LINES) * 2, [A, B, C] * 2),
    "UTF-16": (LINES.decode().encode("utf-16"), [A, B, C]),
    "UTF-16 without BOM": (LINES.decode().encode("utf-16-be"), [A, B, C]),
    "UTF-32": (LINES.decode().encode("utf-32"), [A, B, C]),
    "UTF-32 without BOM": (LINES.decode().encode("utf-32-le"), [A, B, C]),
    "only malformed lines": (b'{"a":1\n{"a":2\n', [b'{"a":1', b'{"a":2']),
    "gzip in two members": (gzip.compress(LINES) * 2, [A, B, C] * 2),
    "concatenated": (A + B + b" " + C, [A, B, C]),
    "pretty": (PRETTY + b"\n" + PRETTY + PRETTY, [PRETTY] * 3),
    "pretty among lines": (LINES + PRETTY + b"\n" + A, [A, B, C, PRETTY, A]),
    "whole objects inside one": (b'{"l":[\n' + A + b"\n]}", [b'{"l":[\n' + A + b"\n]}"]),
    "array": (b"[" + b",".join([A, B, C]) + b"]", [A, B, C]),
    "array by lines": (b"[\n" + A + b",\n" + PRETTY + b"\n]\n", [A, PRETTY]),
    "array of one": (b"[\n" + A + b"\n]", [A]),
    "pages of arrays": (b"[" + A + b"]\n[]\n[" + B + b"]", [A, B]),
    "odd items": (b'[7,{"x":NaN},{"y":"\xff"}]', [b"7", b'{"x":NaN}', b'{"y":"\xff"}']),
    "empty": (b"", []),
    "blank": (b" \n", []),
}


@pytest.mark.parametrize(("content", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_json_records_keep_their_own_bytes(read, content, expected):
    assert read(content) == expected


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize(
    "bad",
    [
        *[b'{"a":', b'{"a":[', b'{"a":"open', b"{", b"}", b'{"a":1,}', b'{"a":1} junk', b'{"a":1}{"b"', b"7"],
        *[
            b"[INFO] started",
            b"[1,2]",
            b"a,b,c",
            b'{"a":"\xff"}',
            b"\xff\xd8",
            pytest.param(b'{"a":' * 5000, id="deep"),
        ],
    ],
)
def test_a_malformed_line_is_passed_on_and_harms_no_neighbour(read, bad, position):
    lines = [A, B, C]
    lines.insert(position, bad)
    assert read(b"\r\n".join(lines)) == lines


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(
    st.lists(st.dictionaries(st.text(), JSON_VALUES, max_size=3), max_size=6),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([("", "\n", ""), ("", "", ""), ("[", ",", "]"), ("[\n", " ,\n", "\n]\n")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(8, 60),
)
def test_records_are_the_same_wherever_the_reads_fall(objects, indent, layout, encoding, chunk):
    texts = [json.dumps(each, indent=indent, ensure_ascii=chunk % 2) for each in objects]
    content = (layout[0] + layout[1].join(texts) + layout[2]).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_window, "CHUNK_BYTES", chunk)
        patch.setattr(json_records, "CHUNK_BYTES", chunk)
        found = [each for group in json_records.json_records(io.BytesIO(content)) for each in group]
    before = [layout[0] + "".join(text + layout[1] for text in texts[:at]) for at in range(len(texts))]
    assert found == [(1 + each.count("\n"), text.encode()) for each, text in zip(before, texts, strict=True)]


@pytest.mark.parametrize("before_the_end", [1, 2])
def test_a_stray_value_at_the_end_of_a_read_is_a_record_as_in_the_first_release(read, before_the_end):
    indented = b'{\n "a": 1\n}'
    content = indented.ljust(json_window.CHUNK_BYTES - before_the_end, b"\n") + b'"stray"\n'
    assert read(content) == [indented, b'"stray"']


@pytest.mark.parametrize("layout", [(b"", b"\n", b""), (b"", b"", b""), (b"[", b",", b"]")])
def test_a_large_file_is_streamed_and_reports_progress(tmp_path, layout):
    content = layout[0] + layout[1].join([b'{"s":"' + b"x" * 2000 + b'"}'] * 10_000) + layout[2]
    (tmp_path / "data").write_bytes(content)
    tracemalloc.start()
    file = open_file(tmp_path / "data")
    positions = [file.position for _ in file.records()]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(content) / 3
    assert (len(positions), file.source, file.digest) == (10_000, None, hashlib.sha256(content).hexdigest())
    assert 0 < positions[0] < positions[5000] < file.position == file.size == len(content)


def container(codec="null"):
    """Written by fastavro. It needs more packages for two codecs, whose blocks are compressed here."""

    def block_writer(encoder, data, _):
        stored = pa.compress(data, codec.replace("zstandard", "zstd"), asbytes=True)
        encoder.write_bytes(stored + zlib.crc32(data).to_bytes(4, "big") * (codec == "snappy"))

    content = io.BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("snappy", "zstandard"):
            patch.setitem(_write_py.BLOCK_WRITERS, name, block_writer)
        _write_py.writer(content, SCHEMA, ROWS, codec=codec, sync_interval=1000, sync_marker=SYNC)
    return content.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_an_avro_container_gives_its_schema_and_datums(tmp_path, read, codec, pack):
    assert read(pack(container(codec))) == [encode(SCHEMA, row) for row in ROWS]
    assert json.loads(open_file(tmp_path / "data").source.text) == SCHEMA


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_a_block_may_not_expand_without_limit(read, monkeypatch, codec):
    monkeypatch.setattr(avro_container, "MAX_BLOCK_BYTES", 990)
    with pytest.raises(InputError, match=r"block 1 .* claims more than"):
        read(container(codec))


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_a_block_that_does_not_decompress_is_named(read, codec):
    content = bytearray(container(codec))
    start = content.index(SYNC) + len(SYNC) + 6
    content[start : start + 40] = b"\xff" * 40
    with pytest.raises(InputError, match=r"block 1 \(at byte \d+, after 0 records\) is damaged"):
        read(content)


REFUSED = {
    "CSV": (b"id,name\n1,a\n", "looks like CSV"),
    "prose": (b"\nhello\n", "line 2, column 1 begins no JSON"),
    "Parquet": (b"PAR1\x15\x04", "Parquet"),
    "array cut short": (b"[\n" + A + b",\n" + B, "line 3, column 14: the file ends too early"),
    "array without a comma": (b"[" + A + B + b"]", "line 1, column 12: expecting ','"),
    "array with a last comma": (b"[" + A + b",]", "line 1, column 13: a comma follows the last item"),
    "text after an array": (b"[" + A + b"] x", "text follows"),
    "late damage": (b"[\n" + (A + b",\n") * 50_000 + b"{oops}]", "line 50002, column 2"),
    "pretty object cut short": (PRETTY + b"\n" + PRETTY[:-2], "line 9, column 4: the file ends too early"),
    "gzip cut short": (gzip.compress(LINES)[:-9], "gzip data is damaged"),
    "UTF-16 cut short": (LINES.decode().encode("utf-16")[:-1], "UTF-16"),
    "container cut in its header": (container()[:30], "header is damaged: the file ends too early"),
    "container cut in a block": (container()[:-20], r"block 3 .* the file ends too early"),
    "wrong sync marker": (container()[:-1] + b"!", "sync marker"),
    "unknown codec": (container().replace(b"\x08null", b"\x08lzo!"), "codec 'lzo!' is unknown"),
    "bad schema": (container().replace(b'"long"', b'"lung"'), "lung"),
    "countless records": (
        container() + encode("long", 2**60) + b"\x02\x00" + SYNC,
        "claims 1152921504606846976",
    ),
    "too few records": (container() + b"\x02\x08\x00\x00\x00\x00" + SYNC, "bytes remain"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_damaged_and_foreign_files_are_explained(tmp_path, read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert str(caught.value).startswith(f"{tmp_path / 'data'}: ")


@pytest.mark.parametrize(("name", "message"), [("gone", "no such file"), (".", "folder"), ("pipe", "pipe")])
def test_what_is_not_a_file_is_explained(tmp_path, name, message):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=f": .*{message}"):
        open_file(tmp_path / name)


def test_a_file_that_changes_after_its_digest_was_taken_is_refused(tmp_path):
    (tmp_path / "data").write_bytes(LINES)
    file = open_file(tmp_path / "data")
    (tmp_path / "data").write_bytes(LINES * 2)
    with pytest.raises(InputError, match="changed while"):
        list(file.records())

import gzip
import sys

import pytest

from registry.documents import read_document
from registry.errors import InputError

# Python 3.13 points at the comma; earlier ones at the brace after it.
TRAILING_COMMA = "line 1, column 8" if sys.version_info >= (3, 13) else "line 2, column 1"


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "file.yml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(file)

    return read


SAVED = {
    "utf-8": str.encode,
    "with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "big-endian": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32 without a mark": lambda text: text.encode("utf-32-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    "text", ["unit: µs\nn: [1]\n", '{\n\t"unit": "µs",\n\t"n": [1]\n}\n'], ids=["yaml", "json"]
)
def test_however_it_was_saved(read, save, text):
    assert read(save(text)) == {"unit": "µs", "n": [1]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[NO, on, yes, Off, y]", ["NO", "on", "yes", "Off", "y"]),
        ("[true, False, null, ~, 'true']", [True, False, None, None, "true"]),
        ("[2024-01-02, 12:30, 007, 1_000, 0x10]", ["2024-01-02", "12:30", "007", "1_000", "0x10"]),
        ("[1, -2, 0.5, 1e3, !!str 4]", [1, -2, 0.5, 1000.0, "4"]),
        ("{version: 1.10, minimum: 1.10}", {"version": "1.10", "minimum": 1.1}),
        ('{"version": 1.10, "minimum": 1.10}', {"version": "1.10", "minimum": 1.1}),
        ("version: 3", {"version": 3}),
        ("{2024: a, null: b, true: c}", {"2024": "a", "null": "b", "true": "c"}),
        ("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}}),
        ("---\na: 1\n---\n", {"a": 1}),
        ('"a": 1', {"a": 1}),
        ("# nothing\n", None),
        ("unit\u00a0: USD \u00a0\nscale: 2\u00a0", {"unit": "USD", "scale": 2}),
        ("a: 10\u00a0kg  #\u00a0note\nb: '\u00a0c:\u00a0'", {"a": "10\u00a0kg", "b": "\u00a0c:\u00a0"}),
    ],
)
def test_values_mean_what_was_written(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb:\n  c: 1\n  c: 2\n", 'line 4: the key "c" appears twice'),
        ('{"a": {"b": 1},\n "b": 1,\n "\\u0061": 2}', 'line 3: the key "a" appears twice'),
        ('{"a": 1,\n}', f"{TRAILING_COMMA}: not valid JSON"),
        ('{"a": "\\ud800"}', "line 1: .*not valid Unicode"),
        ("a:\n\tb: 1", "line 2: .*not tabs"),
        ('// note\n{"a": 1}', "line 1, column 1: .*no comments"),
        ('{\n  /* note */ "a": 1}', "line 2, column 3: .*no comments"),
        ('{"a": [1,\n]}', "line .*comma"),
        ("a: [1\nb: 2", "line 2: not valid YAML"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a: &a [*a]", "line 1: .*no anchor"),
        ("a: !env HOME", "line 1: tags are not supported"),
        ("a: 1\nb: \x07", "line 2: a control character"),
        ("a: 1\nb: é".encode("latin-1"), "line 2: this is not UTF-8"),
        ("a: 1\nb: 2".encode("utf-16")[:-1], "line 2: this is not UTF-16"),
        (gzip.compress(b"a: 1", mtime=0)[:-6], "the gzip data is damaged"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"file.yml: {message}"):
        read(content)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param("amount:\n  type: number\n~~unit: USD", 3, id="an indent"),
        pytest.param("amount:\n  type: number\n ~unit: USD", 3, id="part of an indent"),
        pytest.param("amount:\n  type: number\n  unit:~USD\nid: {}", 3, id="after a colon"),
        pytest.param("type:~number\nunit:~USD", 1, id="after every colon"),
        pytest.param("amount: {type: number, unit:~USD}", 1, id="after a colon in braces"),
        pytest.param("amount: {type: number,~unit: USD}", 1, id="after a comma"),
        pytest.param("type: number\nunit: USD~# net", 2, id="before a comment"),
        pytest.param("required:\n  -~amount", 2, id="after a dash"),
        pytest.param("required: [id,~amount]", 1, id="in a list"),
    ],
)
def test_a_no_break_space_in_place_of_a_plain_one_is_named(read, text, line):
    with pytest.raises(InputError, match=f"[Ll]ine {line}(:| has) a no-break space"):
        read(text.replace("~", "\u00a0"))


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_document(tmp_path / "missing.yml")
    with pytest.raises(InputError, match="Is a directory"):
        read_document(tmp_path)

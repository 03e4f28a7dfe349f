"""The text of `_key`, by `key_format` and by the subjects of the schema that a key seems to name."""

import uuid

import pytest

from gate.pipeline.keys import read_keys
from gate.schemas.cache import SchemaCache
from tests.support.project import batch_of, record

LONG = (25198593).to_bytes(8)  # Also schema 1, and then the Avro long 8192.
UUID = "00112233-4455-6677-8899-aabbccddeeff"


def read(project, key, key_format="auto", **columns):
    with project.services() as services:
        messages = batch_of([b"{}", b"{}"], key=[key, None], **columns).messages
        text, absent = read_keys(
            messages, SchemaCache(services.registry, "s-value"), key_format
        ).texts.to_pylist()
    assert absent is None
    return text


@pytest.mark.parametrize(
    ("key_format", "key", "text"),
    [
        ("string", "é".encode(), "é"),
        ("string", b"\xff", "0xff"),
        ("string", b"a\0", "0x6100"),
        ("bytes", b"abc", "0x616263"),
        ("int", b"\xff\xff\xff\xfe", "-2"),
        ("int", b"12345", "0x3132333435"),
        ("long", LONG, "25198593"),
        ("long", b"\x80" + bytes(7), "-9223372036854775808"),
        ("long", b"", "0x"),
        ("uuid", uuid.UUID(UUID).bytes, UUID),
        ("uuid", UUID.upper().encode(), UUID),
        ("uuid", b"\xffno", "0xff6e6f"),
        ("json", b'{"id": 1.10, "b": [ ]}', '{"id":1.10,"b":[]}'),
        ("json", b"{", "0x7b"),
        ("json", b'"\xff"', "0x22ff22"),
        pytest.param("json", b"[" * 100_000, "0x" + "5b" * 100_000, id="deep"),
        ("framed", b"abc", "0x616263"),
    ],
)
def test_a_key_is_read_by_its_format_or_shown_as_hex(project, key_format, key, text):
    assert read(project, key, key_format) == text


@pytest.mark.parametrize(
    "subject", ["s-value", "other-value", "other-key", "s-2-key", "other-shop.Id", "shop.Id"]
)
def test_a_long_is_not_decoded_with_a_schema_that_may_be_anothers(project, subject):
    project.register(record(id="long"), subject)
    assert read(project, LONG) == "0x0000000001808001"
    assert read(project, LONG, "framed") == '{"id":8192}'


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("s-key", "k"),
        ("shop.Id", "k"),
        ("s-shop.Id", "k"),
        ("s-value", "0x0000000001026b"),
        ("t-key", "0x0000000001026b"),
    ],
)
def test_a_framed_key_is_decoded_if_its_subject_is_this_topics_or_a_records(project, subject, text):
    assert read(project, project.register("string", subject)("k")) == text


def test_a_header_says_for_certain_which_schema_is_the_keys(project):
    header = {"key": "__key_schema_id", "value": project.register("string", "t-key").prefix}
    assert read(project, b"\x02k", headers=[[header], None]) == "k"


def test_many_unknown_ids_do_not_hide_a_known_one(project):
    key = project.register("string", "s-key")("k")
    noise = [n.to_bytes(5) + b"\xff" for n in range(100, 150)]
    with project.services() as services:
        schemas = SchemaCache(services.registry, "s-value")
        for keys in ([key], [*noise, key]):
            assert read_keys(batch_of(keys, key=keys).messages, schemas).texts[-1].as_py() == "k"

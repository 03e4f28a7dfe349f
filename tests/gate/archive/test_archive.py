import errno
import os
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gate.archive import Archive, Draft
from registry.errors import InputError, UnavailableError

HEADERS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.binary())]))
MESSAGES = pa.table(
    {
        "partition": pa.array([0, 1, 1], pa.int32()),
        "offset": [2147483700, 0, 2**63 - 1],
        "timestamp": pa.array([-1, None, 1_700_000_000_123], pa.timestamp("ms", "UTC")),
        "value": [b"\x00\xff", None, b""],
        "headers": pa.array([[{"key": "a", "value": None}], None, []], HEADERS),
    },
    metadata={"topic": "orders"},
)


@pytest.fixture(params=["folder", "s3"])
def archive(request, tmp_path):
    if request.param == "folder":
        return Archive(str(tmp_path / "not" / "yet"))
    s3 = request.getfixturevalue("s3")
    return Archive(f"s3://{s3.bucket}/raw/", s3.options)


@pytest.mark.parametrize("messages", [MESSAGES, MESSAGES.slice(0, 0)], ids=["three", "none"])
def test_messages_are_read_back_as_written(archive, messages):
    file = archive.write("orders", messages)
    assert file.records == len(messages)
    assert archive.read(file.name).equals(messages, check_metadata=False)
    assert archive.read(file.name).schema.metadata == {b"topic": b"orders"}


def test_files_are_listed_by_stream_until_deleted(archive):
    assert archive.list("orders") == []
    first, second = archive.write("orders", MESSAGES), archive.write("orders", MESSAGES)
    archive.write("orders2", MESSAGES)
    assert [name for name, _ in archive.list("orders")] == [first.name, second.name]
    assert abs(archive.list("orders")[0][1] - datetime.now(UTC)) < timedelta(hours=1)
    archive.delete(first.name)
    archive.delete(first.name)
    assert [name for name, _ in archive.list("orders")] == [second.name]
    with pytest.raises(InputError, match="is missing"):
        archive.read(first.name)


def test_any_stream_name_gets_its_own_folder_inside_the_archive(tmp_path):
    archive = Archive(str(tmp_path / "raw"))
    streams = ["orders", "Orders", "../up", "..", ".", "", "a/b", "a_b", "é" * 300, "é" * 301, "\0"]
    files = [archive.write(stream, MESSAGES) for stream in streams]
    assert len({file.name.split("/")[0].lower() for file in files}) == len(streams)
    assert sorted(tmp_path.rglob("*.parquet")) == sorted(tmp_path / "raw" / file.name for file in files)
    assert [archive.list(stream)[0][0] for stream in streams] == [file.name for file in files]
    assert (tmp_path / "raw" / files[0].name).stat().st_size == files[0].size


def test_foreign_files_are_neither_listed_nor_deleted(tmp_path):
    archive = Archive(str(tmp_path))
    (tmp_path / "orders").mkdir()
    (tmp_path / "orders" / "mine.parquet").touch()
    assert archive.list("orders") == []
    with pytest.raises(InputError, match="not the name of an archive file"):
        archive.delete("orders/mine.parquet")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: content[:-20], id="cut short"),
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content.replace(b"unique", b"uniqua"), id="one byte of a value"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    archive = Archive(str(tmp_path))
    name = archive.write("orders", pa.table({"value": [b"a unique payload"]})).name
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=f"{name} .* is damaged"):
        archive.read(name)


@pytest.mark.parametrize(("shift", "version"), [(0, b"1"), (40, b"2")])
def test_serial_numbers_can_move_after_the_messages_are_compressed(tmp_path, shift, version):
    archive, numbered = Archive(str(tmp_path)), MESSAGES.append_column("serial", [[7, 8, 9]])
    name = archive.write("orders", numbered, Draft(numbered).finish(shift)).name
    assert archive.read(name) == MESSAGES.append_column("serial", [[7 + shift, 8 + shift, 9 + shift]])
    # This is where release 0.1.0 looks, and it must refuse a file whose serial numbers it would misread.
    assert pq.read_schema(tmp_path / name).metadata[b"driftgate.archive.version"] == version
    assert pq.read_metadata(tmp_path / name).metadata[b"driftgate.archive.version"] == version


def test_a_newer_format_is_refused(tmp_path):
    archive = Archive(str(tmp_path))
    name = archive.write("orders", MESSAGES).name
    assert pq.read_metadata(tmp_path / name).metadata[b"driftgate.archive.version"] == b"1"
    pq.write_table(MESSAGES.replace_schema_metadata({"driftgate.archive.version": "3"}), tmp_path / name)
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        archive.read(name)


def test_a_full_disk_is_an_outage_and_leaves_no_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "orders").mkdir()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UnavailableError, match="No space left"):
        Archive(str(tmp_path)).write("orders", MESSAGES)
    assert list((tmp_path / "orders").iterdir()) == []


def test_an_unreachable_store_is_an_outage(s3):
    name = Archive(f"s3://{s3.bucket}", s3.options).write("orders", MESSAGES).name
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        options = replace(s3, endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}").options
        archive = Archive(f"s3://{s3.bucket}", options)
        for method, *arguments in [
            (archive.write, "orders", MESSAGES),
            (archive.read, name),
            (archive.delete, name),
            (archive.list, "orders"),
        ]:
            with pytest.raises(UnavailableError) as caught:
                method(*arguments)
            assert s3.secret_key not in str(caught.value)


@pytest.mark.parametrize(
    ("location", "more", "message"),
    [
        ("ftp://me:hunter2@127.0.0.1/raw", {}, "must be a folder or s3://"),
        ("s3://me:hunter2@bucket/raw", {}, "takes no settings"),
        ("s3://bucket", {"secret": "hunter2"}, "no option `secret`"),
    ],
)
def test_bad_settings_are_explained_without_their_secrets(s3, location, more, message):
    with pytest.raises(InputError, match=message) as caught:
        Archive(location, s3.options | more)
    assert "hunter2" not in str(caught.value)

"""Every record of a hold can be read, with its place and its reason."""

import base64
import json

import pytest

from tests.support.console import Page, console
from tests.support.project import Project, field, record


def records(project, hold=1):
    return [json.loads(line) for line in project.cli("holds", hold, "--records").out.splitlines()]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_files_records_have_its_name_and_their_lines(project, newline):
    lines = [
        '{"a": 1}',
        "",
        *(each for n in range(6) for each in (f'{{"a": {n}, "a": 0}}', '{"a": 2}')),
        "{",
        "[]",
    ]
    (project.folder / "orders.jsonl").write_bytes(newline.join(lines).encode())
    project.cli("ingest", "s", project.folder / "orders.jsonl")
    project.cli("replay", 1)
    found = records(project)
    assert [(each["file"], each["line"]) for each in found] == [
        ("orders.jsonl", n) for n in (3, 5, 7, 9, 11, 13, 15, 16)
    ]
    assert [each["value"] for each in found] == [lines[each["line"] - 1] for each in found]
    assert [each["records"] for each in project.ask("holds", 1)["reasons"]] == [6, 1, 1]
    shown = project.cli("holds", 1).out
    assert all(each in shown for each in ("orders.jsonl, line 3", "appears twice", "holds 1 --records"))


def test_a_message_that_is_no_text_comes_with_its_bytes(project):
    dollars, cents = (project.register(record(a=field("long", unit=each))) for each in ("USD", "USD cents"))
    project.feed(dollars(a=1), cents(a=150), b"\xff")
    (held,), (corrupt,) = records(project, 1), records(project, 2)
    assert (held["offset"], held["value"], held["reason"]) == (1, '{"a":150}', project.holds()[0]["summary"])
    assert [base64.b64decode(each["base64"]) for each in (held, corrupt)] == [cents(a=150), b"\xff"]


def test_the_console_pages_through_all_records_and_downloads_them(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker)
    for batch in (range(30), range(30, 70), range(70, 110)):
        project.feed(*(f"junk number {n}!".encode() for n in batch))
    with console(project) as client:
        assert Page(client.get("holds/1")).rows[1][0] == "110"
        pages = [Page(client.get("holds/1/records"))]
        while pages[-1].older:
            pages.append(Page(client.get(f"holds/1/records{pages[-1].older}")))
        downloaded = client.get("holds/1/records.jsonl").text
    assert [[n for n in range(110) if f"number {n}!" in page.text] for page in pages] == [
        list(range(start, min(start + 50, 110))) for start in (0, 50, 100)
    ]
    assert downloaded == project.cli("holds", 1, "--records").out

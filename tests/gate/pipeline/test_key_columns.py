"""`key_columns` and `header_columns`."""

from datetime import date

import pytest

from tests.support.project import logical, record


def headers(**values):
    return [{"key": name, "value": value} for name, value in values.items()]


def test_a_declared_keys_fields_land_with_their_types_also_for_a_tombstone(project_on):
    project_on.configure({"key_columns": True})
    key = project_on.register(record("K", id="int", day=logical("date", "int")), "s-key")
    value = project_on.register(record(n="long"))
    project_on.feed(value(n=5), None, value(n=6), key=[key(id=1, day=0), key(id=2, day=1), None])
    assert project_on.rows() == [
        {"n": 5, "_key__id": 1, "_key__day": date(1970, 1, 1)},
        {"n": None, "_key__id": 2, "_key__day": date(1970, 1, 2)},
        {"n": 6, "_key__id": None, "_key__day": None},
    ]


@pytest.mark.parametrize(
    ("key_format", "key", "columns"),
    [
        ("auto", b'{"id": 7, "at": {"site": "x"}}', {"_key__id": 7, "_key__at__site": "x"}),
        ("auto", b"007", {"_key__value": "007"}),
        ("long", (7).to_bytes(8), {"_key__value": 7}),
    ],
)
def test_a_key_with_no_schema_lands_as_json_does_or_whole(project, key_format, key, columns):
    project.configure({"key_columns": True, "key_format": key_format})
    project.feed({"n": 1}, key=[key])
    assert project.rows() == [{"n": 1} | columns]


def test_the_last_header_of_a_name_lands_as_text_and_stays_out_of_views(project):
    project.configure({"header_columns": ["tenant", "absent"], "consumers": {"ops": {}}})
    sent = [headers(tenant=b"a") + headers(tenant=b"b", other=b"c"), headers(tenant=b"\xff"), None]
    project.feed(*[{"n": 1}] * 3, headers=sent)
    assert project.rows() == [
        {"n": 1, "_header__tenant": each, "_header__absent": None} for each in ("b", "0xff", None)
    ]
    assert project.query("SELECT DISTINCT * FROM published.ops__s") == [{"n": 1}]


def test_new_ones_count_against_the_caps(project):
    project.configure({"key_columns": True, "limits": {"new_columns_per_batch": 1}})
    project.feed({"n": 1}, key=[b'{"id":1}'])
    project.feed({"n": 2}, {"n": 3}, key=[b'{"id":2,"site":"a","shelf":"b"}', b'{"id":3}'])
    assert (project.held(), project.column("_key__id")) == ([("limit", 1)], [1, 3])


def test_a_rebuild_leaves_rows_from_before_the_setting_as_they_were(project):
    project.feed({"n": 1}, key=[b'{"id":1}'])
    project.configure({"key_columns": True})
    project.feed({"n": 2}, key=[b'{"id":2}'])
    project.ask("rebuild", "s")
    assert project.column("_key__id") == [None, 2]
    project.ask("rebuild", "s", "--afresh")
    assert project.column("_key__id") == [1, 2]

"""The current table stays right when a key is named, renamed, retyped or updated."""

import pytest

from tests.support.debezium import INT, TEXT, Source, Topic, current, land

ENVELOPE = {"envelope": "debezium"}
BY_ID = ENVELOPE | {"current": {"key": ["id"]}}


def event(lsn, op="c", before=None, **after):
    source = {"connector": "postgresql", "lsn": lsn}
    return {"op": op, "source": source, "before": before, "after": after or None}


def send(project, topic, source):
    land(project, topic.send(source.events))
    source.events.clear()


def test_a_stream_that_had_an_envelope_by_mistake_gets_its_rows(project):
    project.configure(ENVELOPE).feed({"id": 1}, key=[b"1"])
    project.configure({"current": True}).ask("replay", 1)
    project.feed({"id": 2}, key=[b"2"])
    assert current(project) == [{"id": 1}, {"id": 2}]


def test_an_update_of_a_named_key_removes_the_old_row(project):
    project.configure(BY_ID).feed(event(1, id=1, n="a"), event(2, "u", {"id": 1, "n": "a"}, id=2, n="a"))
    assert current(project) == [{"id": 2, "n": "a"}]


@pytest.mark.parametrize("converter", ["connect", "avro"])
def test_so_does_an_update_of_a_named_key_that_has_a_schema(project, converter):
    source = Source({"id": INT, "email": TEXT, "bio": TEXT}, toasted=["bio"])
    source.insert(id=1, email="old", bio="long")
    source.update(1, email="new")
    created, updated = source.events
    sent = Topic(project, converter).send([created, updated._replace(before=created.after)])
    land(project.configure(ENVELOPE | {"current": {"key": ["email"]}}), sent[:1], sent[1:])
    assert current(project) == source.table()


def test_the_tombstone_after_a_delete_from_a_keyless_table_is_no_dead_letter(project):
    project.configure(BY_ID).feed(event(1, id=1), event(2, "d", {"id": 1}), None)
    assert (current(project), project.holds()) == ([], [])


@pytest.mark.parametrize("settings", [ENVELOPE, BY_ID])
def test_a_renamed_key_column_still_finds_its_rows(project, settings):
    source, topic = Source({"id": INT, "n": TEXT}), Topic(project.configure(settings))
    for id_ in (1, 2):
        source.insert(id=id_, n="old")
    send(project, topic, source)
    source.columns, source.key = {"cid": INT, "n": TEXT}, ("cid",)
    source.rows = {key: {"cid": key[0], "n": "old"} for key in source.rows}
    source.update(1, n="new")
    source.delete(2)
    send(project, topic, source)
    project.ask("approve", 1, "--rename", "id=cid", "--reason", "renamed")
    assert (current(project), project.holds()) == ([{"id": 1, "n": "new"}], [])


def test_a_key_that_becomes_text_is_held_with_a_warning(project):
    source, topic = Source({"id": INT, "n": TEXT}), Topic(project.configure(ENVELOPE))
    source.insert(id=1, n="old")
    send(project, topic, source)
    source.columns["id"], source.rows = TEXT, {("1",): {"id": "1"}}
    source.update("1", n="new")
    send(project, topic, source)
    [hold] = project.holds()
    assert "under its old key" in hold["summary"]


def test_naming_another_key_revives_no_deleted_row(project):
    source = Source({"id": INT, "email": TEXT})
    source.insert(id=1, email="a")
    source.delete(1)
    send(project.configure(ENVELOPE), Topic(project), source)
    project.configure(ENVELOPE | {"current": {"key": ["email"]}})
    assert "deletes have landed with only their message's key" in project.cli("apply").err
    assert current(project) == []


def test_a_made_up_value_is_not_taken_for_a_deleted_rows_key(project):
    source = Source({"id": INT, "email": TEXT})
    source.insert(id=1, email="")
    source.insert(id=2, email="b")
    source.delete(2)
    send(project.configure(ENVELOPE | {"current": {"key": ["email"]}}), Topic(project), source)
    assert {"id": 1, "email": ""} in current(project)


def test_turning_it_on_for_a_keyless_table_revives_no_deleted_row(project):
    project.configure(ENVELOPE | {"current": False}).feed(event(1, id=1), event(2, "d", {"id": 1}))
    project.configure(BY_ID).ask("apply")
    assert current(project) == []


@pytest.mark.parametrize(
    ("path", "row", "key"), [("a.b", {"a": {"b": 1}}, b'{"a":{"b":1}}'), ("id", {"id": "x"}, b'"x"')]
)
def test_a_tombstone_finds_a_named_key_that_is_nested_or_a_json_string(project, path, row, key):
    project.configure({"current": {"key": [path]}}).feed(row, None, key=[key, key])
    assert current(project) == []


def test_a_first_message_without_the_order_does_not_stop_the_stream(project):
    project.configure({"current": {"order_by": ["v"]}}).feed({"id": 1}, key=[b"1"])
    project.feed({"id": 1, "v": 1}, key=[b"1"])
    assert current(project) == [{"id": 1, "v": 1}]


def test_a_rebuild_without_the_keys_field_is_refused(project):
    project.configure({"current": {"key": ["id"]}}).feed({"id": 1, "n": 1})
    assert project.cli("rebuild", "s", "--without", "id").status == 2
    assert current(project) == [{"id": 1, "n": 1}]


def test_a_misspelt_deleted_field_is_pointed_out(project):
    project.feed({"id": 1, "__deleted": "true"}, key=[b"1"])
    result = project.configure({"current": {"deleted": "_deleted"}}).cli("apply")
    assert "`__deleted`" in result.out + result.err


def test_without_a_current_table_a_view_shows_no_delete_or_truncate_as_a_row(project):
    source = Source({"id": INT, "n": TEXT})
    source.insert(id=1, n="a")
    source.delete(1)
    source.truncate()
    send(project.configure(ENVELOPE | {"current": False, "consumers": {"c": {}}}), Topic(project), source)
    assert project.query("SELECT * FROM published.c__s") == [{"id": 1, "n": "a"}]

from pathlib import Path

import pytest

from gate.config.load import parse_config
from gate.config.streams import dead_letter_topic, find_stream, streams_for
from gate.model.rules import Caps
from gate.model.table import TableName
from registry.errors import InputError


def config(streams, **top):
    return parse_config({"streams": streams, **top}, Path("/"))


def test_a_stream_gives_its_name_to_its_topic_and_table():
    stream = find_stream(config({"orders": {}}), "orders")
    assert (stream.topic, stream.subject) == ("orders", "orders-value")
    assert (stream.table, stream.view_schema) == (TableName("landing", "orders"), "published")
    assert (stream.rules.policy.name, stream.rules.caps) == ("landing", Caps(25, 100, 1000))


@pytest.mark.parametrize(
    ("name", "settings", "table"),
    [
        ("a", {"table": "t"}, ("raw", "t")),
        ("a", {"table": "old.t"}, ("old", "t")),
        ("shop.orders", {}, ("raw", "shop.orders")),
    ],
)
def test_the_table(name, settings, table):
    assert find_stream(config({name: settings}, names={"landing": "raw"}), name).table == TableName(*table)


def test_consumers_get_their_policies():
    consumers = {"bi": None, "ml": {"policy": "easy", "reads": ['"a"."b"'], "blocking": False}}
    settings = config({"a": {"consumers": consumers}}, policies={"easy": {"extends": "landing"}})
    assert [
        (c.name, c.policy.name, c.reads, c.blocking) for c in find_stream(settings, "a").rules.consumers
    ] == [
        ("bi", "strict", (), True),
        ("ml", "easy", ("a.b",), False),
    ]


def test_a_named_stream_wins_over_patterns_and_the_first_pattern_over_later_ones():
    settings = config(
        {
            "cdc": {"topic": r"^cdc\.", "policy": "frozen"},
            "rest": {"topic": "^c", "policy": "strict"},
            "users": {"topic": "cdc.users"},
        }
    )
    found = streams_for(settings, ["clicks", "cdc.users", "cdc.orders", "not.cdc.orders"])
    assert [(each.name, each.topic, each.rules.policy.name) for each in found] == [
        ("users", "cdc.users", "landing"),
        ("cdc.orders", "cdc.orders", "frozen"),
        ("clicks", "clicks", "strict"),
    ]


def test_no_pattern_matches_the_gates_or_kafkas_own_topics():
    settings = config({"all": {"topic": "^.*"}}, names={"dead_letters": "dead.{topic}"})
    topics = ["a", dead_letter_topic(settings, "a"), "driftgate.changes", "__consumer_offsets"]
    topics += ["_schemas", "_confluent-metrics"]
    assert topics[1] == "dead.a"
    assert [each.name for each in streams_for(settings, topics)] == ["a"]


def test_finding_a_stream():
    settings = config({"orders": {}, "feeds": {"topic": "^cdc"}})
    assert find_stream(settings, "cdc.users").topic == "cdc.users"
    with pytest.raises(InputError, match="Did you mean `orders`"):
        find_stream(settings, "order")
    with pytest.raises(InputError, match="`feeds` is a pattern"):
        find_stream(settings, "feeds")


def test_a_stand_in_is_kept_under_the_paths_one_spelling():
    stream = find_stream(config({"s": {"consumers": {"crm": {"null_as": {'ship."city"': "?"}}}}}), "s")
    assert stream.rules.consumers[0].null_as == {"ship.city": "?"}

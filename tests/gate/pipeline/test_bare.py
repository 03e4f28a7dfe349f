"""Messages that name no schema, read with a file's."""

import pytest

from tests.support.project import Version, field, record
from tests.support.protobuf import Registered, message_class, meta, order, proto3

pytestmark = pytest.mark.slow


def weighed(unit, more=""):
    return order(f"int32 weight = 1 {meta(unit=unit)}; {more}", "message First {}")


def use(project, text, **settings):
    project.write("order.proto", text)
    project.configure({"format": {"bare": "order.proto", "message": "shop.Order"}} | settings)


def test_each_message_keeps_its_file_through_edits_replays_and_a_rebuild(project):
    def sent(**fields):
        return message_class(weighed("kg", "string note = 2;"))(**fields).SerializeToString()

    project.feed(sent(weight=1))  # before the setting
    use(project, weighed("kg"))
    project.ask("replay", 1)
    project.feed(sent(weight=2), None, b"", sent(weight=3, note="early"))
    (hold,) = project.holds()
    use(project, weighed("kg", "string note = 2;"))
    project.ask("replay", hold["id"])

    use(project, weighed("lb", "string note = 2;"))  # a mistake, under which nothing lands
    project.feed(sent(weight=4000))
    use(project, weighed("g", "string note = 2;"))
    project.ask("replay", project.holds()[0]["id"], status=1)
    (hold,) = project.holds()
    assert "from kg to g" in hold["summary"]
    assert '{\\"weight\\":4000' in project.cli("holds", hold["id"], "--records").out
    project.ask("approve", hold["id"], "--convert", "weight", "--reason", "r")

    project.configure({})  # The producers have moved to the registry.
    project.feed(Registered(project, weighed("kg", "string note = 2;"))(weight=5, note="framed"))
    expected = [(1, None), (2, None), (None, None), (0, None), (3, "early"), (4, ""), (5, "framed")]
    for _ in range(2):
        assert [(row["weight"], row["note"]) for row in project.rows()] == expected
        assert project.holds() == []
        project.ask("rebuild", "s", "--afresh")


def test_avro_that_looks_framed_lands_beside_an_ingested_file(project):
    schema = record("Reading", n="long", site=field("string"))
    project.configure({"format": {"bare": project.write("r.avsc", schema), "message": "Reading"}})
    datum = Version(0, schema, "AVRO")(n=0, site="north")[5:]
    project.feed(datum, datum[:-1])
    project.ask("ingest", "s", project.write("more.jsonl", {"n": 2, "site": "south"}))
    assert project.rows() == [{"n": 2, "site": "south"}, {"n": 0, "site": "north"}]
    assert project.held() == [("record", 1)]


def test_a_bare_stream_can_be_split_by_a_field(project):
    use(project, text := order("string kind = 1; int32 n = 2;"), split_by={"field": "kind"})
    project.feed(*(message_class(text)(kind=kind, n=1).SerializeToString() for kind in ("a", "b", "a")))
    assert [len(project.rows(f"s__{kind}")) for kind in "ab"] == [2, 1]


@pytest.mark.parametrize(
    ("text", "message", "error"),
    [
        (None, None, "there is no such file"),
        (proto3("message Order {}"), "Ordre", "there is no message `Ordre`"),
        (proto3("enum E { A = 0; }"), None, "it defines no message"),
        ('"long"', "Order", "it is not the record `Order`"),
        ("{schema_id: v, version: v1, fields: {}}", None, "a field list does not say how values are encoded"),
    ],
)
def test_a_wrong_file_is_named(project, text, message, error):
    if text:
        project.write("schema", text)
    project.configure({"format": {"bare": "schema", "message": message}})
    assert error in project.cli("lint").out
    assert "streams.s.format" in (refusal := project.cli("apply").err)
    assert error in refusal

"""A `.proto` file with several messages, on streams that carry one of them or split them."""

import subprocess

import pytest

from tests.support.protobuf import Registered, meta, order, proto3

pytestmark = pytest.mark.slow

EVENTS = proto3(
    "message Created { int64 id = 1; }\n"
    f"message Shipped {{ double weight = 1 {meta(unit='kg')}; }}\n"
    "message Returned { Shipped parcel = 1; }"
)
IN_GRAMS = EVENTS.replace('"kg"', '"g"')
SECOND = b"\x02\x02"


@pytest.mark.parametrize(
    ("settings", "stream", "has_landed"),
    [
        pytest.param({}, "s", True, id="by what has landed"),
        pytest.param({"contract": "events.proto#Shipped"}, "s", False, id="by the contract"),
        pytest.param({"split_by": "record", "contract": "events.proto"}, "s__shipped", False, id="by name"),
        pytest.param({"split_by": "record"}, "s", True, id="a type that another message uses"),
    ],
)
def test_check_judges_the_message_that_a_stream_carries(project, settings, stream, has_landed):
    same = project.write("events.proto", EVENTS)
    project.configure(settings)
    if has_landed:
        project.feed(Registered(project, EVENTS)("Shipped", SECOND, weight=1))
    changed = project.write("next.proto", IN_GRAMS)

    assert project.ask("check", stream, same)["allowed"]
    answer = project.ask("check", stream, changed, status=1)
    assert answer["record"] == "shop.Shipped"
    assert [(each["path"], each["kind"]) for each in answer["changes"]] == [("weight", "unit_changed")]
    annotated = project.cli("check", stream, changed, "--format", "github")
    assert "next.proto,line=5," in annotated.out
    assert annotated.err == ""


def test_lint_gives_each_type_its_own_message(project):
    file = project.write("events.proto", EVENTS.replace("Shipped parcel", "string reason"))
    project.configure({"split_by": "record", "contract": "events.proto"})
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "m"]):
        subprocess.run(["git", *arguments], cwd=project.folder, check=True, capture_output=True)
    before = (project.folder / file).read_text()

    project.write(file, before.replace("message Created", "message Lost { string at = 1; } message Created"))
    types = {name: {"contract": "events.proto"} for name in ("Shipped", "Lost")}
    types["Shipped"]["consumers"] = {"finance": {"reads": ["weight"]}}
    project.configure({"split_by": "record", "contract": "events.proto", "types": types})
    assert project.cli("lint", "--against", "HEAD").status == 0

    project.write(file, before.replace('"kg"', '"g"'))
    result = project.configure({"split_by": "record", "contract": "events.proto"}).cli(
        "lint", "--against", "HEAD"
    )
    assert result.status == 1
    assert "`weight` changes unit from kg to g" in result.out
    assert "events.proto:5" in result.out


def test_settings_that_would_match_no_message_are_refused(project):
    project.configure({"split_by": "record", "types": {"shop.Created": None}})
    assert "without its namespace. Write `Created`." in project.cli("apply").err

    project.write("order.proto", order("string kind = 1; oneof event { int32 paid = 2; }"))
    for path, status in {"kind": 0, "knid": 1, "event": 1}.items():
        result = project.configure({"split_by": {"field": path}, "contract": "order.proto"}).cli("lint")
        assert result.status == status
        assert (f"`split_by` has `{path}`" in result.out) == bool(status)


def test_applying_a_config_that_has_no_contract_names_none(project):
    project.configure({"split_by": {"header": "type"}, "current": {}})
    assert project.cli("apply").out == "s: The config is applied.\n"


def test_a_uint64_is_an_integer_to_split_by(project):
    project.configure({"split_by": {"field": "code"}})
    project.feed(Registered(project, order("uint64 code = 1;"))(code=2**64 - 1))
    assert project.rows("s__18446744073709551615") == [{"code": 2**64 - 1}]


def test_each_message_is_labelled_by_its_own_subject(project):
    project.configure({"split_by": "record"})
    Registered(project, EVENTS, "s-shop.Created")
    project.feed(Registered(project, EVENTS, "s-shop.Shipped")("Shipped", SECOND, weight=1))
    assert [each["summary"].split(" starts")[0] for each in project.events("created")] == [
        "s-shop.Shipped v1"
    ]


def test_discover_samples_one_type(live):
    live.configure({"split_by": {"field": "kind"}})
    live.send({"kind": "paid", "cents": 1}, {"kind": "sent", "to": "Oslo"})
    assert list(live.ask("discover", "s__paid")["fields"]) == ["kind", "cents"]
    assert "s__lost is not among the topic's newest 2 records" in live.cli("discover", "s__lost").err

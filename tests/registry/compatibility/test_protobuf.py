import re

import pytest

from registry.compatibility.check import incompatibilities, problems
from registry.compatibility.levels import JsonPolicy, Level
from tests.support.protobuf import order, proto3, source

ENUM, BOX, BAG = "enum E { A = 0; }", "message Box { int32 n = 1; }", "message Bag { int32 n = 1; }"
ENTRY = "message MEntry { option map_entry = true; string key = 1; int64 value = 2; }"


def proto2(fields):
    return f"package shop; message Order {{ {fields} }}"


def both(problem):
    return problem, problem


# The old schema, the new one, the problem if the new one reads, and the problem if the old one does.
CASES = {
    "added field": (order("int32 a = 1;"), order("int32 a = 1; string b = 2;"), *both(None)),
    "new name and new number": (
        order("int32 a = 1; bool b = 2;"),
        order("int32 z = 1; bool b = 3;"),
        *both(None),
    ),
    "varints": (order("int32 a = 1; bool b = 2;"), order("uint64 a = 1; E b = 2;", ENUM), *both(None)),
    "other likes": (
        order("sint32 a = 1; fixed32 b = 2; fixed64 c = 3; string d = 4;"),
        order("sint64 a = 1; sfixed32 b = 2; sfixed64 c = 3; bytes d = 4;"),
        *both(None),
    ),
    "zigzag": (order("int32 a = 1;"), order("sint32 a = 1;"), *both("Order.a FIELD_SCALAR_KIND_CHANGED")),
    "double": (order("float a = 1;"), order("double a = 1;"), *both("Order.a FIELD_SCALAR_KIND_CHANGED")),
    "to a message": (
        order("bytes a = 1;", BOX),
        order("Box a = 1;", BOX),
        *both("Order.a FIELD_KIND_CHANGED"),
    ),
    "another message": (
        order("Box a = 1;", BOX + BAG),
        order("Bag a = 1;", BAG + BOX),
        *both("Order.a FIELD_NAMED_TYPE_CHANGED"),
    ),
    "inside a nested message": (
        order("message In { int32 n = 1; }"),
        order("message In { string n = 1; }"),
        *both("Order.In.n FIELD_SCALAR_KIND_CHANGED"),
    ),
    "added message": (order(""), order("", BOX), None, "Box MESSAGE_REMOVED"),
    "enum values": (order("", ENUM), order("", "enum E { B = 0; C = 1; }"), *both(None)),
    "package": (proto3(BOX), proto3(BOX, "store"), *both(" PACKAGE_CHANGED")),
    "a map as Java writes it": (
        order("map<string, int32> m = 1;"),
        order(f"repeated MEntry m = 1; {ENTRY}"),
        *both(None),
    ),
    "a map's values": (
        order("map<string, int32> m = 1;"),
        order("map<string, string> m = 1;"),
        *both("Order.m FIELD_SCALAR_KIND_CHANGED"),
    ),
    "a map to a list": (
        order("map<bool, Box> m = 1;", BOX),
        order("repeated Box m = 1;", BOX),
        *both("Order.m FIELD_KIND_CHANGED"),
    ),
    "repeated text": (order("optional string a = 1;"), order("repeated string a = 1;"), *both(None)),
    "repeated number": (
        order("optional int32 a = 1;"),
        order("repeated int32 a = 1;"),
        *both("Order.a FIELD_NUMERIC_LABEL_CHANGED"),
    ),
    "required": (
        proto2(""),
        proto2("required bool a = 1;"),
        "Order.a REQUIRED_FIELD_ADDED",
        "Order.a REQUIRED_FIELD_REMOVED",
    ),
    "one into a new oneof": (order("bool a = 1;"), order("oneof o { bool a = 1; bool b = 2; }"), *both(None)),
    "two into a oneof": (
        order("bool a = 1; bool b = 2;"),
        order("oneof o { bool a = 1; bool b = 2; }"),
        "Order.o MULTIPLE_FIELDS_MOVED_TO_ONEOF",
        None,
    ),
    "into an existing oneof": (
        order("bool a = 1; oneof o { bool b = 2; }"),
        order("oneof o { bool a = 1; bool b = 2; }"),
        "Order.o FIELD_MOVED_TO_EXISTING_ONEOF",
        "Order.a ONEOF_FIELD_REMOVED",
    ),
    "inside a oneof": (
        order("oneof o { bool a = 1; }"),
        order("oneof o { string a = 1; }"),
        *both("Order.a FIELD_SCALAR_KIND_CHANGED"),
    ),
}


@pytest.mark.parametrize(("old", "new", "backward", "forward"), CASES.values(), ids=CASES)
def test_each_rule_at_each_level(old, new, backward, forward):
    for reader, writer, expected in ((new, old, backward), (old, new, forward)):
        found = problems(source(reader), source(writer))
        assert [f"{each.path} {each.rule.name}" for each in found] == ([expected] if expected else [])
    for level in Level:
        reasons = incompatibilities(source(new), [(1, source(old))], level, JsonPolicy.STRICT)
        assert bool(reasons) == bool((level.backward and backward) or (level.forward and forward))
        assert all(re.fullmatch(r"[^{}]* version 1\b[^{}]*\. \[[A-Z_]+\]", each) for each in reasons)


def test_imported_messages_are_compared_where_they_are_used():
    user = proto3('import "parts.proto"; message Order { Box box = 1; }')
    old = source(user, parts=proto3(BOX + BAG))
    assert not problems(source(user, parts=proto3(BOX)), old)
    (problem,) = problems(source(user, parts=proto3(BOX.replace("int32", "double"))), old)
    assert problem.describe(3, new_reads=True) == (
        "`Box.n` is int32 in version 3, and double in the new schema is encoded differently. "
        "Keep the type, or add a field with a new number. [FIELD_SCALAR_KIND_CHANGED]"
    )

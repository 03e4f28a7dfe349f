"""Protobuf's changes: a field is its number."""

import pytest

import registry
from registry.drift.numbers import with_retired_numbers
from registry.formats.read import read_source
from tests.support.protobuf import meta, order, source

BOX = "message Box { int32 n = 1; }"
DECIMAL = "confluent.type.Decimal a = 1"


def schema(fields, others=BOX):
    return read_source(source(order(fields, others), "Order"))


def changes(old, new):
    report = registry.diff(old, new, "landing")
    return report.status.value, [f"{c.path} {c.kind}: {c.before} > {c.after}" for c in report.changes]


@pytest.mark.parametrize(
    ("old", "new", "status", "expected"),
    [
        ("int32 a = 1; bool b = 2;", "bool b = 2; int32 a = 1;", "unchanged", []),
        ("int32 a = 1;", "int32 z = 1;", "review", ["a renamed: a > z"]),
        ("Box a = 1;", "Box z = 1;", "review", ["a renamed: a > z"]),
        ("int32 a = 1;", "int64 z = 1;", "review", ["a renamed: a > z", "a type_widened: int32 > int64"]),
        ("int32 a = 1;", "int32 a = 2;", "breaking", ["a renumbered: 1 > 2"]),
        (
            "string a = 1;",
            "repeated int32 z = 1;",
            "breaking",
            [
                "a number_reused: string a = 1 > repeated int32 z = 1",
                "a removed_optional: string > None",
                "z added_field: None > list<int32>",
            ],
        ),
        (
            "bool a = 1; bool b = 2;",
            "bool b = 1;",
            "breaking",
            [
                "a number_reused: bool a = 1 > bool b = 1",
                "a removed_optional: boolean > None",
                "b renumbered: 2 > 1",
            ],
        ),
        (
            "reserved 4 to 6;",
            "bool z = 5;",
            "breaking",
            ["z added_field: None > boolean", "z number_reused: reserved 5 > bool z = 5"],
        ),
        ("int32 a = 1;", "sint32 a = 1;", "breaking", ["a type_changed: int32 > sint32"]),
        ("int64 a = 1;", "uint64 a = 1;", "breaking", ["a type_changed: int64 > uint64"]),
        ("float a = 1;", "double a = 1;", "breaking", ["a type_changed: float > double"]),
        ("int32 a = 1;", "string a = 1;", "breaking", ["a type_changed: int32 > string"]),
        ("repeated int32 a = 1;", "repeated sint32 a = 1;", "breaking", ["a[] type_changed: int32 > sint32"]),
        ("uint32 a = 1;", "uint64 a = 1;", "non_breaking", ["a type_widened: uint32 > uint64"]),
        ("int64 a = 1;", "uint32 a = 1;", "breaking", ["a type_narrowed: int64 > uint32"]),
        (
            "map<int32, Box> a = 1;",
            "map<string, Box> a = 1;",
            "breaking",
            ["a type_changed: map by int32 > map by string"],
        ),
        (
            "bool a = 1;",
            "optional bool a = 1;",
            "non_breaking",
            ["a nonnullable_to_nullable: not null > nullable"],
        ),
        ("optional bool a = 1;", "oneof o { bool a = 1; }", "unchanged", []),
        (
            f"float a = 1 {meta(unit='kg')};",
            f"float a = 1 {meta(unit='g')};",
            "breaking",
            ["a unit_changed: kg > g"],
        ),
        (
            f"float a = 1 {meta(meaning='net')};",
            'float a = 1 [(confluent.field_meta).params = {key: "meaning" value: "gross"}];',
            "breaking",
            ["a meaning_changed: net > gross"],
        ),
        (
            f"{DECIMAL} {meta(precision=10, scale=2)};",
            f"{DECIMAL} {meta(precision=12, scale=4)};",
            "non_breaking",
            ["a scale_widened: decimal(10,2) > decimal(12,4)"],
        ),
        (
            "enum E { A = 0; } E a = 1;",
            "enum E { A = 0; B = 1; } E a = 1 [deprecated = true];",
            "non_breaking",
            ["a annotation_added: None > deprecated", 'a enum_values_added: None > "B"'],
        ),
    ],
)
def test_change(old, new, status, expected):
    assert changes(schema(old), schema(new)) == (status, expected)


def test_a_rename_is_never_guessed():
    report = registry.diff(schema("int32 amount = 1;"), schema("int32 amounts = 2;"))
    assert [each.possible_rename for each in report.changes] == [None, None]


def test_a_dropped_number_is_remembered_through_later_versions():
    known = schema("bool a = 1; string note = 2;")
    for later in ("bool a = 1;", "bool a = 1; bool c = 3;"):
        known = with_retired_numbers(schema(later), known)
    assert changes(known, schema("bool a = 1; string note = 2; bool c = 3;"))[0] == "non_breaking"
    status, found = changes(known, schema("bool a = 1; string city = 2; bool c = 3;"))
    assert (status, found[-1]) == ("breaking", "city number_reused: note = 2 > string city = 2")

import pytest

from registry.drift.changes import Change, describe_change
from registry.drift.compare import compare
from registry.drift.kinds import Kind
from tests.support.schema_texts import (
    avro,
    avro_field,
    changes,
    field_list,
    json_property,
    json_schema,
    record,
)

LOOSENED, TIGHTENED = ["constraint_loosened"], ["constraint_tightened"]


def kinds(old, new):
    comparison = compare(old, new)
    assert comparison.complete
    return [change.kind for change in comparison.changes]


@pytest.mark.parametrize(
    ("old", "new", "forward", "backward"),
    [
        pytest.param(
            {"required": False}, {}, ["optional_to_required"], ["required_to_optional"], id="required"
        ),
        pytest.param(
            {}, {"nullable": True}, ["nonnullable_to_nullable"], ["nullable_to_nonnullable"], id="nullable"
        ),
        pytest.param(
            {"enum": [1]}, {"enum": [1, 2]}, ["enum_values_added"], ["enum_values_removed"], id="a value"
        ),
        pytest.param({"enum": [1, 2]}, {"enum": [2, 1.0]}, [], [], id="the same values"),
        pytest.param({"enum": [1]}, {}, ["enum_values_added"], TIGHTENED, id="no longer an enum"),
        pytest.param({"unit": "ms"}, {"unit": "s"}, ["unit_changed"], ["unit_changed"], id="another unit"),
        pytest.param({"unit": "ms"}, {"x-unit": "Milliseconds"}, [], [], id="another spelling"),
        pytest.param(
            {},
            {"unit": "s", "meaning": "Wait"},
            ["annotation_added"],
            ["annotation_removed"],
            id="first notes",
        ),
        pytest.param(
            {"meaning": "Gross"}, {"meaning": "Net"}, ["meaning_changed"], ["meaning_changed"], id="meaning"
        ),
        pytest.param({"meaning": "Net sum"}, {"meaning": " NET\n sum"}, [], [], id="case and spacing"),
        pytest.param({}, {"deprecated": True}, ["annotation_added"], [], id="deprecated"),
        pytest.param(
            {"default": 1}, {"default": 2}, ["default_changed"], ["default_changed"], id="another default"
        ),
        pytest.param(
            {"default": 1}, {"default": None}, ["default_changed"], ["default_changed"], id="a null default"
        ),
        pytest.param({"default": 1}, {"default": 1.0}, [], [], id="the same default"),
        pytest.param({}, {"default": 1}, [], [], id="a first default"),
        pytest.param({"description": "a"}, {"description": "b"}, [], [], id="docs"),
    ],
)
def test_a_field_changes(old, new, forward, backward):
    before, after = (field_list({"x": {"type": "number", **settings}}) for settings in (old, new))
    assert kinds(before, after) == forward
    assert kinds(after, before) == backward


@pytest.mark.parametrize(
    ("type_", "loose", "tight"),
    [
        ("number", {}, {"minimum": 0}),
        ("number", {"minimum": -1}, {"minimum": 0}),
        ("number", {"minimum": 0}, {"exclusiveMinimum": 0}),
        ("number", {"exclusiveMinimum": 0}, {"minimum": 0.5}),
        ("number", {"maximum": 10}, {"maximum": 9}),
        ("number", {"maximum": 10}, {"maximum": 10, "exclusiveMaximum": True}),
        ("number", {"multipleOf": 0.01}, {"multipleOf": 0.07}),
        ("string", {}, {"pattern": "^a"}),
        ("string", {"pattern": "^a"}, {"allOf": [{"pattern": "^a"}, {"pattern": "z$"}]}),
        ("string", {}, {"format": "email"}),
        ("string", {"minLength": 1}, {"minLength": 2}),
        ("array", {"maxItems": 3}, {"maxItems": 2}),
        ("array", {}, {"uniqueItems": True}),
        ("object", {}, {"additionalProperties": False}),
        ("object", {"required": ["a"]}, {"required": ["a", "b"]}),
    ],
)
def test_a_constraint_moves(type_, loose, tight):
    looser, tighter = json_property({"type": type_, **loose}), json_property({"type": type_, **tight})
    assert kinds(looser, tighter) == TIGHTENED
    assert kinds(tighter, looser) == LOOSENED


@pytest.mark.parametrize(
    ("type_", "old", "new", "expected"),
    [
        ("integer", {"minimum": 1}, {"exclusiveMinimum": 0}, []),
        ("number", {"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0.0}, []),
        ("string", {}, {"minLength": 0, "minimum": 4}, []),
        ("string", {"pattern": "^a"}, {"pattern": "^b"}, LOOSENED),
        ("number", {"multipleOf": 2}, {"multipleOf": 3}, LOOSENED),
        ("number", {"minimum": 0, "maximum": 5}, {"minimum": 1, "maximum": 6}, LOOSENED + TIGHTENED),
    ],
)
def test_constraints_compare_by_what_they_allow(type_, old, new, expected):
    assert kinds(json_property({"type": type_, **old}), json_property({"type": type_, **new})) == expected


@pytest.mark.parametrize("closing", [{}, {"additionalProperties": False}])
def test_one_schema_in_three_formats_is_the_same(closing):
    as_json = json_property({"type": "integer", "unit": "s"}, required=["x"], **closing)
    for other in (avro_field("long", unit="seconds"), field_list({"x": {"type": "BIGINT", "unit": "sec"}})):
        assert kinds(as_json, other) == kinds(other, as_json) == []


def test_an_added_or_removed_record_is_one_change():
    bare, full = avro(), avro_field(record("Ship", city="string", zip="string"))
    assert changes(bare, full) == ["x added_field"]
    assert changes(full, bare) == ["x removed_required"]


def test_changes_inside_maps_and_lists_are_judged():
    def schema(type_):
        return avro_field(
            {"type": "map", "values": {"type": "array", "items": record("R", **{"a.b": type_})}}
        )

    assert changes(schema("int"), schema("long")) == ['x{}[]."a.b" type_widened']


def test_a_changed_type_does_not_hide_a_changed_unit():
    old, new = avro_field("long", unit="s"), avro_field(["long", "string"], unit="ms")
    assert kinds(old, new) == kinds(new, old) == ["type_changed", "unit_changed"]


def measured(unit):
    return {"type": "double", "unit": unit}


CARD, BANK = record("Card", last4="string", fee=measured("USD")), record("Bank", iban="string")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(["int", "string"], ["string", "int"], [], id="order"),
        pytest.param(
            ["int", "string"], ["int", "string", "boolean"], ["x constraint_loosened"], id="a branch more"
        ),
        pytest.param(
            ["int", "string", "boolean"], ["int", "string"], ["x constraint_tightened"], id="a branch less"
        ),
        pytest.param(["int", "string"], ["long", "string"], ["x type_widened"], id="a branch widens"),
        pytest.param(["long", "string"], ["int", "string"], ["x type_narrowed"], id="a branch narrows"),
        pytest.param(
            ["int", "string"], ["int", "long", "string"], ["x constraint_loosened"], id="a wider one joins"
        ),
        pytest.param(
            ["int", "string"],
            ["boolean", "string"],
            ["x constraint_loosened", "x constraint_tightened"],
            id="a branch is replaced",
        ),
        pytest.param(
            [measured("km"), "string"], [measured("mi"), "string"], ["x unit_changed"], id="a branch's unit"
        ),
        pytest.param([CARD, BANK], [BANK, CARD | {"name": "a.b.Plastic"}], [], id="a record is renamed"),
        pytest.param(
            [CARD, BANK],
            [BANK, record("Plastic", last4="string", fee=measured("USD cents"))],
            ["x.fee unit_changed"],
            id="renaming a record hides nothing",
        ),
        pytest.param(
            [record("A", d=measured("km")), record("B", d=measured("mi"))],
            [record("A", d=measured("mi")), record("B", d=measured("km"))],
            ["x.d unit_changed", "x.d unit_changed"],
            id="two records swap units",
        ),
    ],
)
def test_unions(old, new, expected):
    assert changes(avro_field(old), avro_field(new)) == expected


def test_json_alternatives_are_paired_by_their_tags():
    def shape(tag, unit):
        return {"properties": {"kind": {"const": tag}, "size": {"type": "number", "unit": unit}}}

    old = json_property({"oneOf": [shape("disc", "cm"), shape("box", "m")]})
    new = json_property({"oneOf": [shape("box", "m"), shape("disc", "m")]})
    assert compare(old, new).changes == (Change("x.size", Kind.UNIT_CHANGED, "cm", "m"),)


def test_a_renamed_field_is_still_judged_inside():
    old = avro({"name": "ship", "type": record("S", cost=measured("USD"))})
    new = avro({"name": "delivery", "aliases": ["ship"], "type": record("S", cost=measured("EUR"))})
    assert compare(old, new).changes == (
        Change("ship", Kind.RENAMED, "ship", "delivery"),
        Change("ship.cost", Kind.UNIT_CHANGED, "USD", "EUR"),
    )


def test_an_alias_is_no_rename_while_the_old_name_lives_or_after_it_is_gone():
    old = field_list({"zip": "text"})
    both = field_list({"zip": "text", "postcode": {"type": "text", "aliases": ["zip"]}})
    assert changes(old, both) == ["postcode added_field"]
    assert changes(both, both) == []


def test_a_possible_rename_is_the_likeliest_sibling():
    old = field_list({"ship": {"fields": {"zipCode": "text", "weight": "number"}}})
    new = field_list({"ship": {"fields": {"weight_kg": "number", "zip_code": "text"}}, "zipCode": "text"})
    guesses = {change.path: change.possible_rename for change in compare(old, new).changes}
    assert guesses["ship.zipCode"] == "ship.zip_code"
    assert guesses["ship.weight"] == "ship.weight_kg"


def test_ten_thousand_fields_renamed_at_once():
    old = field_list({f"field{n}": "text" for n in range(10_000)})
    new = field_list({f"FIELD_{n}": "text" for n in reversed(range(10_000))})
    found = compare(old, new).changes
    assert len(found) == 20_000
    assert next(change.possible_rename for change in found if change.path == "field1234") == "FIELD_1234"


def test_what_a_partial_schema_leaves_out_is_not_added_or_removed():
    whole = field_list({"a": "int", "b": "text"})
    part = field_list({"a": "bigint", "c": "text"}, completeness="partial")
    assert changes(whole, part) == ["a type_widened", "c added_field"]
    assert changes(part, whole) == ["a type_narrowed", "c removed_required"]
    assert [each.keyword for each in compare(part, part).unjudged] == ["completeness"]


def test_a_keyword_that_cannot_be_judged_matters_only_if_it_differs():
    def schema(limit, title="", **more):
        defs = {"small": {"maximum": limit, "title": title}}
        return json_schema({"properties": {"a": {"not": {"$ref": "#/$defs/small"}}, **more}, "$defs": defs})

    assert compare(schema(1), schema(1, title="words", b={"type": "string"})).complete
    assert [(each.path, each.keyword) for each in compare(schema(1), schema(2)).unjudged] == [("a", "not")]


def test_different_losses_have_different_results():
    """An approval is of a path, a kind and an `after`; it must not cover the next loss too."""
    full = {"type": "int", "enum": [1, 2, 3], "unit": "s", "meaning": "Wait", "minimum": 1, "maximum": 3}
    lesser = [full | {"enum": [1, 2]}, full | {"enum": [1, 3]}]
    lesser += [
        {key: full[key] for key in full if key != lost} for lost in ("unit", "meaning", "minimum", "maximum")
    ]
    afters = [compare(field_list({"x": full}), field_list({"x": each})).changes[0].after for each in lesser]
    assert afters == ["not 3", "not 2", "no unit", "no meaning", "no minimum", "no maximum"]


def test_every_kind_has_a_phrase():
    assert all(describe_change(Change("a.b", kind, "x", "y")).startswith("`a.b` ") for kind in Kind)
    change = Change("amount", Kind.UNIT_CHANGED, "USD", "USD cents")
    assert describe_change(change) == "`amount` changes unit from USD to USD cents"

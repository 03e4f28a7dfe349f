"""Confluent's rules. Each case is an old and a new schema, judged as BACKWARD judges them."""

import pytest

from registry.compatibility.check import incompatibilities, problems
from registry.compatibility.levels import JsonPolicy, Level
from registry.errors import SchemaError
from tests.support.schema_texts import source_of

TEXT, INTEGER, NUMBER = ({"type": name} for name in ("string", "integer", "number"))
DEFAULTED = INTEGER | {"default": 0}
OPEN, CLOSED = {}, {"additionalProperties": False}
INTEGERS, NUMBERS = {"additionalProperties": INTEGER}, {"additionalProperties": NUMBER}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_2020 = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
REQUIRED = {"required": ["x"]}


def holding(x, *parts):
    """An object with the property `x`, or without it if that is None."""
    schema = {"type": "object", "properties": {} if x is None else {"x": x}}
    return schema | {key: value for part in parts for key, value in part.items()}


def passes(old, new, policy=JsonPolicy.STRICT):
    return not problems(source_of("JSON", new), source_of("JSON", old), policy)


@pytest.mark.parametrize(
    ("model", "x", "required", "strict", "lenient"),
    [
        (OPEN, INTEGER, False, False, True),
        (OPEN, {}, False, True, True),
        (OPEN, INTEGER, True, False, False),
        (OPEN, DEFAULTED, True, False, True),
        (OPEN, {}, True, True, True),
        (CLOSED, INTEGER, False, True, True),
        (CLOSED, INTEGER, True, False, False),
        (CLOSED, DEFAULTED, True, True, True),
        (INTEGERS, NUMBER, False, True, True),
        (NUMBERS, INTEGER, False, False, False),
        (INTEGERS, INTEGER, True, False, False),
        (INTEGERS, DEFAULTED, True, True, True),
        ({"patternProperties": {"^x": INTEGER}}, NUMBER, False, True, True),
        ({"patternProperties": {"^(?!y)": INTEGER}}, TEXT, False, False, False),
        (DRAFT_2020 | {"unevaluatedProperties": False}, INTEGER, False, True, True),
        ({"unevaluatedProperties": False}, INTEGER, False, False, True),
    ],
)
def test_adding_a_property(model, x, required, strict, lenient):
    old, new = holding(None, model), holding(x, model, REQUIRED if required else {})
    assert (passes(old, new), passes(old, new, JsonPolicy.LENIENT)) == (strict, lenient)


@pytest.mark.parametrize(
    ("model", "x", "strict", "lenient"),
    [
        (OPEN, INTEGER, True, True),
        (CLOSED, INTEGER, False, True),
        (CLOSED, False, True, True),
        (NUMBERS, INTEGER, True, True),
        (INTEGERS, NUMBER, False, False),
    ],
)
def test_removing_a_property(model, x, strict, lenient):
    old, new = holding(x, model), holding(None, model)
    assert (passes(old, new), passes(old, new, JsonPolicy.LENIENT)) == (strict, lenient)


def test_only_lenient_lets_an_object_close():
    assert [passes(holding(TEXT), holding(TEXT, CLOSED), policy) for policy in JsonPolicy] == [False, True]


def array(**keywords):
    return {"type": "array", **keywords}


def tree(leaf):
    return {"type": "object", "properties": {"leaf": leaf, "children": array(items={"$ref": "#"})}}


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        (INTEGER, NUMBER),
        (TEXT, {"type": ["string", "null"]}),
        (TEXT, {}),
        (TEXT | {"maxLength": 5}, TEXT | {"maxLength": 6}),
        (TEXT | {"minLength": 1}, TEXT),
        (TEXT | {"pattern": "^a"}, TEXT),
        (NUMBER | {"minimum": 1}, NUMBER | {"minimum": 0.5}),
        (NUMBER | {"exclusiveMaximum": 1}, NUMBER | {"exclusiveMaximum": 2}),
        (DRAFT_4 | {"maximum": 9, "exclusiveMaximum": True}, DRAFT_4 | {"maximum": 9}),
        (DRAFT_4 | {"maximum": 5}, DRAFT_4 | {"maximum": 9, "exclusiveMaximum": True}),
        (NUMBER | {"multipleOf": 0.3}, NUMBER | {"multipleOf": 0.1}),
        (TEXT | {"enum": ["a"]}, TEXT | {"enum": ["b", "a"]}),
        (TEXT | {"enum": ["a"]}, TEXT),
        ({"const": 1}, {"enum": [1.0, 2]}),
        ({"const": [1]}, {"enum": [[1.0], [2]]}),
        ({"oneOf": [TEXT, INTEGER]}, {"oneOf": [array(), NUMBER, TEXT]}),
        ({"oneOf": [TEXT, INTEGER]}, {"anyOf": [TEXT, INTEGER]}),
        ({"not": NUMBER}, {"not": INTEGER}),
        (holding(TEXT, REQUIRED), holding(TEXT)),
        (holding(TEXT, CLOSED), holding(TEXT)),
        (holding(TEXT, {"dependencies": {"x": ["y"]}}), holding(TEXT)),
        (array(items=INTEGER), array(items=NUMBER)),
        (array(items=[TEXT, TEXT]), array(items=[TEXT])),
        (array(uniqueItems=True), array()),
        (
            DRAFT_2020 | array(prefixItems=[TEXT], unevaluatedItems=False),
            DRAFT_2020 | array(prefixItems=[TEXT]),
        ),
        (DRAFT_2020 | array(contains=TEXT, maxContains=1), DRAFT_2020 | array(contains=TEXT, maxContains=2)),
        (tree(INTEGER), tree(NUMBER)),
    ],
)
def test_loosening_passes_and_its_reverse_fails(tight, loose):
    assert (passes(tight, loose), passes(loose, tight)) == (True, False)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (TEXT, TEXT | {"title": "t", "description": "d", "default": "x", "unit": "m", "format": "date"}),
        (holding(DEFAULTED), holding(DEFAULTED, REQUIRED)),
        (holding(TEXT), holding({"$ref": "#/$defs/t"}, {"$defs": {"t": TEXT}})),
    ],
)
def test_what_passes_both_ways(one, other):
    assert passes(one, other)
    assert passes(other, one)


def test_a_draft_4_flag_is_not_the_bound_1():
    assert not passes(DRAFT_4 | {"maximum": 100, "exclusiveMaximum": True}, {"exclusiveMaximum": 10})


def test_a_refusal_points_to_the_lenient_policy():
    earlier = [(1, source_of("JSON", holding(holding(None))))]
    new = source_of("JSON", holding(holding(TEXT)))
    [message] = incompatibilities(new, earlier, Level.BACKWARD, JsonPolicy.STRICT)
    assert message.startswith("`x.x` is listed only in the new schema")
    assert "set compatibilityPolicy to LENIENT" in message


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        pytest.param([f"^p{n}$" for n in range(600)], [f"n{n}" for n in range(600)], id="many of each"),
        pytest.param(["^(?:(?=.*x).)*$"], ["a" * 9000 + "x"], id="a long name and a look-ahead"),
    ],
)
def test_matching_names_to_patterns_is_bounded(patterns, names):
    with pytest.raises(SchemaError, match="more than 250,000 comparisons"):
        passes(
            {"patternProperties": dict.fromkeys(patterns, TEXT)}, {"properties": dict.fromkeys(names, True)}
        )

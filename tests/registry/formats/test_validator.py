import json
import socket

import pytest

from registry.errors import SchemaError
from registry.formats.json_schema.validator import build_validator
from registry.formats.source import SchemaSource


def validator(schema, references=None):
    texts = tuple((name, json.dumps(document)) for name, document in (references or {}).items())
    return build_validator(SchemaSource("JSON", json.dumps(schema), texts))


@pytest.mark.parametrize("vendor", [None, "http://iglucentral.com/schemas/self-desc/jsonschema/1-0-0#"])
def test_an_unknown_draft_is_draft_7(vendor):
    pair = validator({"items": [{"type": "integer"}], **({"$schema": vendor} if vendor else {})})
    assert pair.is_valid([1, "anything"])
    assert not pair.is_valid(["one"])


def test_a_declared_draft_is_used():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "prefixItems": [{"type": "integer"}]}
    assert not validator(schema).is_valid(["one"])


def test_formats_are_not_asserted():
    assert validator({"type": "string", "format": "date-time"}).is_valid("yesterday")


@pytest.mark.parametrize("base", [{}, {"$id": "https://example.com/schemas/order.json"}])
@pytest.mark.parametrize(
    "name", ["id.json", "./id.json", "../common/id.json", "urn:id", "http://a.example/id"]
)
def test_references_resolve_by_name(base, name):
    order = validator({**base, "properties": {"id": {"$ref": name}}}, {name: {"type": "integer"}})
    assert order.is_valid({"id": 1})
    assert not order.is_valid({"id": "1"})


def test_a_reference_may_refer_on():
    references = {
        "b.json": {"definitions": {"n": {"minimum": 1}}},
        "a.json": {"$ref": "b.json#/definitions/n"},
    }
    assert [validator({"$ref": "a.json"}, references).is_valid(n) for n in (0, 1)] == [False, True]


def test_no_reference_is_read_from_a_file_or_the_network(tmp_path):
    (tmp_path / "id.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for uri in ((tmp_path / "id.json").as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/id.json"):
            with pytest.raises(SchemaError, match="not among the schema's references"):
                validator({"$ref": uri})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        pytest.param("^(a+)+$", "a" * 100_000 + "!", id="nested repeats"),
        pytest.param(r"^(a*)*\1b$", "a" * 200, id="a back-reference"),
        pytest.param("^((?=a)a|a)+$", "a" * 200 + "!", id="look-ahead in a repeat"),
        pytest.param("^(?:(?=.*x).)*$", "a" * 1_000_000 + "x", id="quadratic without backtracking"),
    ],
)
def test_an_explosive_pattern_ends_in_a_refusal(pattern, text):
    assert not validator({"pattern": pattern}).is_valid(text)
    assert list(validator({"pattern": pattern}).iter_errors(text))


def test_look_around_works_and_caps_no_other_pattern():
    both = validator({"properties": {"a": {"pattern": "^(?!tmp)"}, "b": {"pattern": "^b+$"}}})
    assert both.is_valid({"a": "orders", "b": "b" * 50_000})
    assert not both.is_valid({"a": "tmp_orders"})


@pytest.mark.parametrize("text", ['{"pattern": "("}', '{"type": "text"}', "[]", '"{}"', "{"])
def test_a_bad_schema_is_one_error(text):
    with pytest.raises(SchemaError, match="cannot validate records"):
        build_validator(SchemaSource("JSON", text))


def test_boolean_schemas():
    assert validator(True).is_valid(1)
    assert not validator(False).is_valid(1)


def test_keys_are_capped_for_a_pattern_that_backtracks():
    tags = validator({"items": {"patternProperties": {"^(?:(?=.*x).)*$": {"type": "string"}}}})
    assert [tags.is_valid([{"ax": value}]) for value in ("text", 1)] == [True, False]
    long_key = [{"a" * 1_000_000 + "x": "text"}]
    assert not tags.is_valid(long_key)
    assert "longer than 10000" in next(tags.iter_errors(long_key)).message


@pytest.mark.parametrize(
    ("pattern", "longest"),
    [
        pytest.param("^(?!b)(?=.*a)", 10_000, id="side by side"),
        pytest.param(r"^(?![(])(?!\()(a)\1", 10_000, id="brackets that open no group"),
        pytest.param("^(?=(?:a(?!b))+)", 256, id="one inside another"),
        pytest.param("^" + "(?!b)" * 9, 256, id="many"),
    ],
)
def test_the_longest_text_depends_on_the_look_arounds(pattern, longest):
    capped = validator({"pattern": pattern})
    assert [capped.is_valid("a" * length) for length in (longest, longest + 1)] == [True, False]


@pytest.mark.slow
def test_a_schemas_patterns_share_a_budget():
    def with_patterns(patterns):
        return validator({"properties": {f"p{n}": {"pattern": each} for n, each in enumerate(patterns)}})

    assert not with_patterns(["^.{1,4096}$"] * 500).is_valid({"p499": ""})
    with pytest.raises(SchemaError, match="more than 256 MiB"):
        with_patterns(f"^.{{1,4096}}{n}$" for n in range(500))


def test_a_schema_that_breaks_its_draft_is_refused_with_the_place():
    text = '{"properties": {"fee": {"minimum": "low"}}}'
    with pytest.raises(SchemaError, match=r"\(at /properties/fee/minimum\)"):
        build_validator(SchemaSource("JSON", text))

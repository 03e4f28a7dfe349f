import json

import pytest
import yaml

import registry
from registry.errors import SchemaError
from registry.files import parse_schema
from registry.model.schema import fields_by_path
from registry.model.types import describe
from tests.support.odcs import contract, custom, options, prop, standard
from tests.support.protobuf import order
from tests.support.schema_texts import record


def read(*properties, **keys):
    return parse_schema(json.dumps(contract(*properties, **keys)))


def one(*types, **keys):
    return read(prop("a", *types, **keys)).root.type.fields[0]


@pytest.mark.parametrize(
    ("logical", "physical", "keys", "expected"),
    [
        ("integer", None, {}, "int64"),
        ("integer", "INT", {}, "int32"),
        ("integer", "int", options(format="i64"), "int64"),
        ("integer", None, options(format="u32"), "int64"),
        ("integer", "NUMBER(38,0)", {}, "decimal(38,0)"),
        ("number", None, {}, "float64"),
        ("number", None, options(format="f32"), "float32"),
        ("number", "DECIMAL(12, 2)", {}, "decimal(12,2)"),
        ("number", "bytes", custom(precision=12, scale=2), "decimal(12,2)"),
        ("number", "bytes", custom(precision="12", scale="2"), "decimal(12,2)"),
        ("string", "varchar(18)", {}, "string(18)"),
        ("string", "varchar(18)", options(maxLength=5), "string(5)"),
        ("string", "bytea", {}, "binary"),
        ("string", "string", options(format="date-time"), "timestamptz(6)"),
        ("boolean", "tinyint(1)", {}, "boolean"),
        ("date", "string", {}, "date"),
        ("date", "timestamp", {}, "timestamp(6)"),
        ("date", None, options(format="yyyy-MM-dd HH:mm:ss"), "timestamp(6)"),
        ("date", None, options(format="yyyy-MM-dd'T'HH:mm:ss.SSSXXX"), "timestamptz(3)"),
        ("date", None, options(format="HH:mm:ss"), "time(6)"),
        ("timestamp", None, {}, "timestamptz(6)"),
        ("timestamp", "long", {}, "timestamptz(3)"),
        ("timestamp", None, options(timezone=False), "timestamp(6)"),
        ("timestamp", "timestamp(3)", options(timezone=True), "timestamptz(3)"),
        ("time", None, {}, "time(6)"),
        ("object", "jsonb", {}, "json"),
        ("object", "map<string,int>", {}, "map<int32>"),
        ("array", None, {}, "list<json>"),
        ("array", "text[]", {}, "list<string>"),
        ("array", "bytes", {}, "binary"),
        ("vector", None, options(dimensions=3), "list<float32>"),
        (None, "bigint", {}, "int64"),
        (None, None, {}, "json"),
        ("geometry", "geography", {}, "json"),
    ],
)
def test_types(logical, physical, keys, expected):
    assert describe(one(logical, physical, **keys).type) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ["int64", "float64"]),
        ({"physicalType": "table"}, ["int32", "float64"]),
        ({"physicalType": "table", "top": {"servers": [{"type": "bigquery"}]}}, ["int64", "float64"]),
        ({"top": {"servers": [{"type": "kafka", "format": "avro"}]}}, ["int64", "float32"]),
    ],
)
def test_integer_and_float_mean_what_they_do_where_the_data_is(keys, expected):
    schema = read(prop("i", "integer", "integer"), prop("f", "number", "float"), **keys)
    assert [describe(each.type) for each in schema.root.type.fields] == expected


def test_nested_properties_have_paths_presence_and_units():
    km = prop("km", "number", required=True, **custom(unit="km", meaning="As driven"))
    document = contract(
        prop("order number", "integer", physicalName="id", primaryKey=True),
        prop("ship", "object", properties=[prop("city", "string")], **options(required=["city"])),
        prop("legs", "array", items={"logicalType": "object", "required": True, "properties": [km]}),
        prop("fees", "map", map={"key": {"logicalType": "string"}, "value": prop(None, "integer")}),
        prop("total", "number", semanticType="measure"),
    )
    standard().validate(document)
    fields = fields_by_path(parse_schema(json.dumps(document)))
    assert {path: (each.required, each.nullable) for path, each in fields.items() if path} == {
        "id": (True, False),
        "ship": (False, True),
        "ship.city": (True, True),
        "legs": (False, True),
        "legs[]": (True, False),
        "legs[].km": (True, False),
        "fees": (False, True),
        "fees{}": (True, True),
    }
    assert (fields["legs[].km"].unit, fields["legs[].km"].meaning) == ("km", "As driven")


def valid_values(**operator):
    return {"quality": [{"metric": "invalidValues", "arguments": {"validValues": ["a", 1]}, **operator}]}


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({"enum": [{"value": "a", "label": "A"}, {"value": 1}]}, id="3.2"),
        pytest.param(valid_values(mustBe=0), id="3.1"),
        pytest.param({"quality": [{"rule": "validValues", "validValues": ["a", 1]}]}, id="3.0"),
        pytest.param(custom(enum='["a", "1"]'), id="datacontract-cli"),
    ],
)
def test_enums(keys):
    field = one("string", **keys)
    assert (field.enum, field.odcs) == ({'"a"', '"1"'}, ())


def test_a_rule_that_lets_some_other_values_pass_is_no_enum():
    assert one("string", **valid_values(mustBeLessThan=5)).enum is None


def test_bounds_mean_the_same_in_each_version():
    older = one("number", **options(maximum=9, exclusiveMaximum=True))
    assert older.constraints == one("number", **options(exclusiveMaximum=9)).constraints
    assert older.constraints == (("exclusiveMaximum", "9"),)


@pytest.mark.parametrize(
    ("before", "after", "gap"),
    [
        ({"primaryKey": True}, {"required": True}, ("", "primaryKey")),
        ({"unique": True}, {}, ("a", "unique")),
        ({}, {"quality": [{"type": "sql", "query": "SELECT 1", "mustBe": 0}]}, ("a", "quality")),
        ({"relationships": [{"to": "x.id"}]}, {"relationships": [{"to": "y.id"}]}, ("a", "relationships")),
        ({"classification": "restricted"}, {"classification": "public"}, ("a", "classification")),
        ({"physicalType": "timestamp_foo"}, {"physicalType": "timestamp_bar"}, ("a", "physicalType")),
        ({"physicalType": "string"}, {"physicalType": "bytes"}, ("a", "physicalType")),
        ({}, options(defaultTimezone="Asia/Tokyo"), ("a", "defaultTimezone")),
        (options(minimum="2020-01-01"), {}, ("a", "minimum")),
        ({}, {"fromALaterVersion": 1}, ("a", "fromALaterVersion")),
    ],
)
def test_what_cannot_be_judged_makes_coverage_incomplete(before, after, gap):
    old, new = (read(prop("a", "timestamp", **each)) for each in (before, after))
    report = registry.diff(old, new)
    assert [(each.path, each.keyword) for each in report.unjudged] == [gap]
    assert (report.status, report.coverage_complete) == ("review", False)


def test_prose_and_a_first_classification_are_no_change():
    rule = {"metric": "nullValues", "mustBe": 0}
    old = read(prop("a", "string", "TEXT", quality=[rule]))
    worded = [rule | {"description": "Never null"}, {"type": "text", "description": "Looks right"}]
    new = read(prop("a", "string", "text", quality=worded, description=None, classification="restricted"))
    report = registry.diff(old, new)
    assert (report.changes, report.unjudged) == ((), ())


DEFAULTED = {"type": "object", "properties": {"id": {"type": "integer", "default": 0}}}


@pytest.mark.parametrize(
    ("producer", "is_met"),
    [
        pytest.param(order("int64 id = 1;"), True, id="proto3"),
        pytest.param(order("optional int64 id = 1;"), False, id="proto3 with presence"),
        pytest.param(
            {"type": "record", "name": "R", "fields": [{"name": "id", "type": "long", "default": 0}]},
            True,
            id="Avro with a default",
        ),
        pytest.param(DEFAULTED, False, id="JSON may leave it out"),
        pytest.param(DEFAULTED | {"additionalProperties": False}, False, id="closed JSON too"),
    ],
)
def test_required_asks_only_that_there_is_always_a_value(producer, is_met):
    schema = parse_schema(producer if isinstance(producer, str) else json.dumps(producer))
    changes = registry.diff(read(prop("id", "integer", required=True)), schema).changes
    assert ("required_to_optional" not in [each.kind for each in changes]) == is_met


def test_a_producer_need_not_repeat_what_only_odcs_can_say():
    keys = {"primaryKey": True, "unique": True, "quality": [{"metric": "nullValues", "mustBe": 0}]}
    odcs = read(prop("id", "integer", "long", classification="public", **keys))
    report = registry.diff(odcs, parse_schema(json.dumps(record("R", id="long"))))
    assert (report.changes, report.unjudged) == ((), ())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"dataContractSpecification": "1.1.0", "models": {}}, "Data Contract Specification"),
        ({"kind": "DataContract", "apiVersion": "v2.2.2", "dataset": []}, "ODCS version 2"),
        ({"kind": "virtualDataset", "type": "tables", "dataset": [{"table": "t"}]}, "ODCS version 2"),
        (contract(top={"apiVersion": "v4.0.0"}), 'version 3 is read, and `apiVersion` is "v4.0.0"'),
        (contract(top={"schema": None}), "has no `schema`"),
        (contract(top={"schema": {"orders": {}}}), "must be a list of objects"),
        (contract(top={"schema": [{"name": "t"}]}), "`t` has no `properties`"),
        (contract({"logicalType": "string"}), "property number 1 has no `name`"),
        (contract(prop("a"), prop("a")), 'two properties are named "a"'),
        (contract(prop("a", "strng")), "at `a`: .* Did you mean `string`"),
        (contract(prop("a", requird=True)), "Did you mean `required`"),
        (contract(prop("a", unit="kg")), "in `customProperties`"),
        (contract(prop("a", required="maybe")), "at `a`: `required` is not as ODCS has it"),
        (contract(prop("a", "string", items={})), "`items` belongs to the `logicalType` array"),
        (contract(prop("a", "integer", **options(minimum="low"))), "`minimum` must be a number"),
        (contract(prop("a", **custom(unit=5))), "`unit` must be text"),
        (contract(prop("a", **custom(unit="g", Unit="kg"))), "more than one unit"),
        (contract(prop("a", **custom(driftgate={"recursion": 2}))), "more objects than there are"),
    ],
)
def test_a_refusal_names_its_cause(document, message):
    with pytest.raises(SchemaError, match=message):
        parse_schema(json.dumps(document))


def test_a_name_after_the_file_picks_an_object(tmp_path):
    second = {"name": "order-lines", "physicalName": "lines_v1", "properties": [prop("sku", "string")]}
    document = contract(prop("id", "integer"))
    document["schema"].append(second)
    (file := tmp_path / "shop.yaml").write_text(yaml.safe_dump(document))

    for name, path in {"orders": "id", "order-lines": "sku", "lines_v1": "sku"}.items():
        schema = registry.load_schema(f"{file}#{name}")
        assert (list(fields_by_path(schema)), schema.version) == (["", path], "1.0.0")
    with pytest.raises(SchemaError, match=r"orders, order-lines\. Pick one by adding #orders"):
        registry.load_schema(file)
    with pytest.raises(SchemaError, match=r"no object `order`\. Did you mean `orders`"):
        registry.load_schema(f"{file}#order")

import pytest

from registry.compatibility.check import incompatibilities, problems
from registry.compatibility.levels import JsonPolicy, Level
from tests.support.registries import order
from tests.support.schema_texts import record, source_of


def enum(*symbols, **members):
    return {"type": "enum", "name": "E", "symbols": symbols, **members}


def fixed(size):
    return {"type": "fixed", "name": "F", "size": size}


def chain(value):
    return record("Link", value=value, next=["null", "Link"])


def found(writer, reader):
    pair = source_of("AVRO", reader), source_of("AVRO", writer)
    return [f"{problem.path} {problem.rule.name}".strip() for problem in problems(*pair)]


@pytest.mark.parametrize(
    ("writer", "reader", "expected"),
    [
        pytest.param("int", "double", [], id="promoted"),
        pytest.param("long", "int", ["TYPE_MISMATCH"], id="narrowed"),
        pytest.param("long", {"type": "long", "logicalType": "timestamp-millis"}, [], id="logical type"),
        pytest.param(order(unit="USD"), order(unit="EUR"), [], id="unit"),
        pytest.param(order("tax"), order(), [], id="field removed"),
        pytest.param(order(), order("tax"), [], id="field added with a default"),
        pytest.param(record("R"), record("R", a="int"), ["a READER_FIELD_MISSING_DEFAULT_VALUE"], id="added"),
        pytest.param(order(), order(name="total", aliases=["amount"]), [], id="field alias"),
        pytest.param(record("a.R"), record("b.R"), [], id="namespace"),
        pytest.param(record("R"), record("S"), ["NAME_MISMATCH"], id="renamed"),
        pytest.param(record("a.R"), record("a.S") | {"aliases": ["R"]}, [], id="alias in its namespace"),
        pytest.param(enum("A", "B"), enum("A"), ["MISSING_ENUM_SYMBOLS"], id="symbol removed"),
        pytest.param(enum("A", "B"), enum("A", default="A"), [], id="symbol removed, with a default"),
        pytest.param(fixed(4), fixed(8), ["FIXED_SIZE_MISMATCH"], id="fixed size"),
        pytest.param("int", ["null", "long"], [], id="into a union"),
        pytest.param(["null", "int"], ["int", "string"], ["MISSING_UNION_BRANCH"], id="branch removed"),
        pytest.param(chain("int"), chain("long"), [], id="recursive"),
    ],
)
def test_resolution(writer, reader, expected):
    assert found(writer, reader) == expected


def test_a_refusal_names_each_field_its_change_and_a_remedy():
    old = record("R", legs={"type": "array", "items": record("Leg", km="double")})
    new = record("R", legs={"type": "array", "items": record("Leg", km="int")}, note="string")
    earlier = [(3, source_of("AVRO", old))]
    assert incompatibilities(source_of("AVRO", new), earlier, Level.BACKWARD, JsonPolicy.STRICT) == [
        "`legs[].km` is double in version 3, which int in the new schema cannot read. "
        "Keep or widen the type, or add a field under a new name. [TYPE_MISMATCH]",
        "`note` is not in version 3, and has no default in the new schema. "
        "Give it a default. [READER_FIELD_MISSING_DEFAULT_VALUE]",
    ]

import pyarrow as pa
import pytest

from registry.errors import SchemaError
from registry.formats.arrow import read_arrow
from registry.model.schema import fields_by_path
from registry.model.types import describe
from tests.support.schema_texts import only_field


@pytest.mark.parametrize(
    ("type_", "expected"),
    [
        (pa.int16(), "int16"),
        (pa.uint32(), "int64"),
        (pa.uint64(), "decimal(20,0)"),
        (pa.float32(), "float32"),
        (pa.decimal128(12, 2), "decimal(12,2)"),
        (pa.decimal128(3, -2), "decimal(5,0)"),
        (pa.large_string(), "string"),
        (pa.dictionary(pa.int8(), pa.string()), "string"),
        (pa.uuid(), "string"),
        (pa.json_(), "json"),
        (pa.binary(4), "binary(4)"),
        (pa.date64(), "date"),
        (pa.time32("ms"), "time(3)"),
        (pa.timestamp("ns"), "timestamp(9)"),
        (pa.timestamp("s", "Asia/Tokyo"), "timestamptz(0)"),
        (pa.large_list(pa.bool_()), "list<boolean>"),
        (pa.map_(pa.string(), pa.int32()), "map<int32>"),
        (pa.dense_union([pa.field("a", pa.int64()), pa.field("b", pa.string())]), "int64 | string"),
    ],
    ids=str,
)
def test_types(type_, expected):
    assert describe(only_field(read_arrow(pa.schema([("x", type_)]))).type) == expected


def test_units_meanings_and_nullability():
    km = pa.field(
        "km", pa.float64(), nullable=False, metadata={"unit": "km", "meaning": "Length", "k": b"\xff"}
    )
    fields = fields_by_path(
        read_arrow(pa.schema([("legs", pa.list_(pa.struct([km]))), ("wait", pa.duration("ms"))]))
    )
    assert (fields["legs[].km"].unit, fields["legs[].km"].meaning) == ("km", "Length")
    assert (fields["legs"].nullable, fields["legs[].km"].nullable) == (True, False)
    assert fields["wait"].unit == "ms"


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (pa.schema([("x", pa.month_day_nano_interval())]), "at `x`: .* not supported"),
        (pa.schema([("x", pa.int32()), ("x", pa.int64())]), "two fields have this name"),
        (pa.table({"x": [1]}), "not Table"),
    ],
)
def test_refusals(schema, message):
    with pytest.raises(SchemaError, match=message):
        read_arrow(schema)

import pytest

from registry.errors import SchemaError
from registry.formats.sql_types import parse_type
from registry.model.types import describe

SPELLINGS = {
    "boolean": ["BOOL"],
    "int16": ["smallint", "int2"],
    "int32": ["int", "INT4", "int(11)"],
    "int64": ["integer", "BigInt", "int8", "long"],
    "float32": ["real", "float4", "float(24)"],
    "float64": ["number", "double  precision", "float8", "float", "float(25)"],
    "decimal(38,4)": ["NUMERIC( 38 , 4 )", "number(38,4)"],
    "decimal(10,0)": ["decimal(10)"],
    "decimal(38,9)": ["numeric", "decimal"],
    "string": ["text", "varchar", "uuid", "nvarchar(max)"],
    "string(20)": ["varchar(20)", "character varying (20)", "char(20)"],
    "binary": ["bytea", "BLOB"],
    "binary(16)": ["varbinary(16)"],
    "date": [" Date "],
    "time(6)": ["time", "time without time zone"],
    "timestamp(6)": ["timestamp", "datetime", "timestamp without time zone"],
    "timestamp(9)": ["timestamp_ns"],
    "timestamptz(6)": ["timestamptz", "TIMESTAMP WITH TIME ZONE"],
    "timestamptz(3)": ["timestamp(3) with time zone"],
    "json": ["jsonb"],
    "list<int64>": ["bigint[]", "array<bigint>", "bigint array", "ARRAY(bigint)"],
    "list<list<decimal(9,2)>>": ["numeric(9,2)[][3]"],
    "map<int32>": ["map<string, int>", "MAP(VARCHAR, INT)"],
}


@pytest.mark.parametrize("reported", SPELLINGS)
def test_spellings(reported):
    assert {describe(parse_type(text)) for text in [reported, *SPELLINGS[reported]]} == {reported}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "money",
        "decimal(2,3)",
        "decimal(0)",
        "varchar(1,2)",
        "date(3)",
        "time(10)",
        "list<>",
        "int" + "[]" * 99,
    ],
)
def test_what_is_not_a_type(text):
    with pytest.raises(SchemaError):
        parse_type(text)

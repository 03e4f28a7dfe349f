import pytest

from registry.drift.type_changes import type_changes
from registry.formats.sql_types import parse_type

TABLE = """
int32           int32           -
int32           int64           type_widened
int64           int32           type_narrowed
int16           int32           type_widened
float32         float64         type_widened
float64         float32         type_narrowed
int32           float64         integer_to_fractional
int64           decimal(20,2)   integer_to_fractional
float64         int64           type_narrowed
decimal(20,2)   int64           type_narrowed
decimal(10,2)   float64         type_changed
float64         decimal(10,2)   type_changed
decimal(10,2)   numeric(10,2)   -
decimal(10,2)   decimal(11,2)   precision_widened
decimal(10,2)   decimal(9,2)    type_narrowed
decimal(10,2)   decimal(10,1)   scale_narrowed
decimal(10,2)   decimal(12,1)   scale_narrowed
decimal(10,2)   decimal(9,1)    scale_narrowed type_narrowed
decimal(10,2)   decimal(9,3)    type_narrowed
decimal(10,2)   decimal(10,4)   scale_widened
decimal(10,2)   decimal(12,4)   scale_widened
decimal(10,2)   decimal(13,4)   precision_widened scale_widened
int64           text            widened_to_string
float64         text            widened_to_string
decimal(10,2)   text            widened_to_string
boolean         text            widened_to_string
text            int64           type_narrowed
text            boolean         type_narrowed
date            text            type_changed
bytes           text            type_changed
boolean         int32           type_changed
varchar(20)     varchar(21)     precision_widened
varchar(20)     varchar(19)     type_narrowed
varchar(20)     text            precision_widened
text            varchar(20)     type_narrowed
varchar(0)      varchar(1)      precision_widened
binary(16)      binary(32)      precision_widened
bytes           binary(32)      type_narrowed
time(3)         time(6)         scale_widened
time(6)         time(3)         scale_narrowed
timestamptz(3)  timestamptz(6)  scale_widened
timestamptz(9)  timestamptz(6)  scale_narrowed
timestamp       timestamptz     timezone_changed
timestamptz     timestamp       timezone_changed
timestamp(3)    timestamptz(6)  scale_widened timezone_changed
timestamptz     date            type_narrowed
date            timestamptz     type_changed
int64           timestamptz     type_changed
null            text            type_widened
text            null            type_narrowed
text            text[]          type_changed
int32[]         text[]          -
text[]          map<text>       type_changed
object          json            type_changed
"""
ROWS = [line.split() for line in TABLE.strip().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=[f"{row[0]} to {row[1]}" for row in ROWS])
def test_type_changes(row):
    old, new, *kinds = row
    assert type_changes(parse_type(old), parse_type(new)) == [kind for kind in kinds if kind != "-"]

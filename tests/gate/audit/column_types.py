"""Values of every column type of PostgreSQL and DuckDB, as SQL. Neighbours differ as little as they can."""

import re


def _texts(table):
    """Turn lines of `type; type = value; value` into the SQL literals of each type."""
    found = {}
    for line in table.strip().splitlines():
        names, values = line.split(" = ")
        literals = ["'" + each.replace("'", "''") + "'" for each in re.split(" ?; ", values)]
        found |= dict.fromkeys(names.strip().split("; "), literals)
    return found


_SHARED = _texts("""
    boolean = true; false
    smallint = -32768; 32767; 32766
    integer = -2147483648; 2147483647; 2147483646
    bigint = 9223372036854775807; 9223372036854775806; 0
    real = 0.1; 0.10000001; NaN; Infinity; -Infinity
    double precision = 0.1; 0.10000000000000002; 5e-324; 0; NaN; -Infinity
    numeric(38,20) = 123456789012345678.00000000000000000001; 123456789012345678.00000000000000000002
    text; varchar(9) = ; a; A; NULL; "a",b; it's; \\N; \u00e9; e\u0301
    date = 2026-02-28; 2026-03-01; infinity; -infinity; 0001-01-01
    time = 00:00:00; 23:59:59.999999; 23:59:59.999998; 24:00:00
    timetz = 10:00:00+02; 10:00:00+03; 10:00:00.000001+02
    timestamp = 2026-01-01 00:00:00; 2026-01-01 00:00:00.000001; infinity; -infinity
    timestamptz = 2026-01-01 00:00:00+00; 2026-01-01 00:00:00+01; 2026-01-01 00:00:00.000001+00; infinity
    interval = 1 day; 1 day 00:00:00.000001; 1 month
    uuid = 00000000-0000-0000-0000-000000000001; 00000000-0000-0000-0000-000000000002
    json = null; "null"; 1; "1"; {"a": [1, 2]}; {"a": [2, 1]}; 0.10000000000000000001; 0.1
    mood = ok; it's, "bad"
""")

POSTGRES_SETUP = """
    CREATE TYPE mood AS ENUM ('ok', 'it''s, "bad"'); CREATE DOMAIN cents AS numeric(9,2);
    CREATE DOMAIN tip AS cents; CREATE DOMAIN temper AS mood; CREATE DOMAIN counts AS integer[];
    CREATE TYPE pair AS (a integer, b text)
"""
POSTGRES = _SHARED | _texts("""
    numeric = 0.33333333333333333333; 0.333333333333333333333; 1e60; NaN; Infinity; -Infinity; 0
    numeric(12,2); cents; tip = 0.01; -0.01; NaN
    numeric(60,10) = 1e45; 1.0000000001; 1; NaN
    numeric(5,-2) = 100; 200
    money = 5; 999; 5.01
    char(3); bpchar; name = a; ab; A
    "char" = a; b
    bytea = \\x; \\x00; \\x0000; \\xff
    time(0) = 00:00:00; 00:00:01
    timestamp(3); timestamptz(0) = 0044-03-15 10:00:00 BC; 0044-03-15 10:00:00; 294276-01-01; 294275-01-01
    jsonb = null; "null"; 1; "1"; {"a": [1, 2]}; {"a": [2, 1]}; 1e400; 2e400
    jsonpath = $.a; $.b
    xml = <a/>; <b/>
    bit(2); varbit = 01; 10
    inet; cidr = 192.0.2.1/32; 192.0.2.2/32
    macaddr; macaddr8 = 08:00:2b:01:02:03; 08:00:2b:01:02:04
    point = (0.1,1); (0.10000000000000002,1)
    line = {1,2,3}; {1,2,4}
    lseg; box; path; polygon = ((0,0),(1,1)); ((0,0),(1,2))
    circle = <(0,0),1>; <(0,0),2>
    tsvector; tsquery = cat; rat
    int4range; int8range; numrange = [1,3); [1,4); empty
    daterange; tsrange; tstzrange = [2026-01-01,2026-01-03); [2026-01-01,)
    int4multirange; int8multirange; nummultirange = {[1,3)}; {[1,3),[5,6)}; {}
    datemultirange; tsmultirange; tstzmultirange = {[2026-01-01,2026-01-03)}; {}
    oid; xid; xid8; cid; regclass; regcollation; regconfig; regdictionary; regnamespace; regoper = 1; 2
    regoperator; regproc; regprocedure; regrole; regtype = 1; 2
    tid = (0,1); (0,2)
    pg_lsn = 0/1; 0/2
    pg_snapshot; txid_snapshot = 10:20:; 10:21:
    int2vector; oidvector = 1 2; 1 3
    aclitem = postgres=r/postgres; postgres=w/postgres
    refcursor = a; b
    temper = ok; it's, "bad"
    pair = (1,); (1,""); (2,)
    counts; integer[] = {}; {NULL}; {1,2}; {{1,2}}; {{1},{2}}; [0:1]={1,2}
    text[] = {a,b}; {"a,b"}; {{a,b}}; {NULL}; {"NULL"}
    numeric[] = {1,2}; {{1,2}}; {1,NaN}
""")
# The server alone makes values of these types: no statement can write one.
POSTGRES_INTERNAL = {
    *("gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary", "pg_dependencies"),
    *("pg_mcv_list", "pg_ndistinct", "pg_node_tree"),
}

DUCKDB_SETUP = """CREATE TYPE mood AS ENUM ('ok', 'it''s, "bad"')"""
DUCKDB = (
    _SHARED
    | _texts("""
    tinyint = -128; 127
    utinyint; usmallint; uinteger = 0; 255
    ubigint = 18446744073709551615; 18446744073709551614
    hugeint = -170141183460469231731687303715884105728; -170141183460469231731687303715884105727
    uhugeint; bignum = 340282366920938463463374607431768211455; 340282366920938463463374607431768211454
    decimal; decimal(3,3) = 0.001; -0.001; 0
    blob = ; \\x00; \\x00\\x00; \\xFF; \\x5CxFF
    bit = 01; 001
    time_ns = 00:00:00.000000001; 00:00:00.000000002
    timestamp_s = 2026-01-01 00:00:00; 2026-01-01 00:00:01
    timestamp_ms = 2026-01-01 00:00:00.001; 2026-01-01 00:00:00.002
    timestamp_ns; timestamptz_ns = 2026-01-01 00:00:00.000000001; 2026-01-01 00:00:00.000000002
    geometry = POINT (0.1 1); POINT (0.10000000000000002 1)
    integer[2] = [1, 2]; [2, 1]; [1, NULL]
""")
    | {
        "variant": ["1", "'1'", "[1]", "{'a': 1}"],
        "union(n integer, s text)": ["union_value(n := 1)", "union_value(s := '1')"],
        "map(integer, text)": ["MAP {1: 'a'}", "MAP {2: 'a'}", "MAP {1: NULL}", "MAP {}"],
        "tuple(integer, text)": ["(1, 'a')", "(1, 'b')"],
        "struct(a text, b text)": ["{'a': 'x, y', 'b': NULL}", "{'a': 'x, y', 'b': 'NULL'}"],
        "text[]": ["['a', 'b']", "['a, b']", "[NULL]", "['NULL']", "[]"],
    }
)
# No table can have a column of these types.
DUCKDB_INTERNAL = {"NULL", "TYPE"}

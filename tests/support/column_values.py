"""Every column type with its extreme values, and every widening with what it makes of some."""

import math
from decimal import Decimal as D

from gate.model.columns import list_of
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    String,
    Time,
    Timestamp,
)

YEAR_10000 = 253_402_300_800_000_000
YEAR_1_BC = -62_167_219_200_000_000

# Dates and times are counts from 1970 and from midnight.
EXTREMES = {
    "boolean": (Boolean(), [True, False, True, False]),
    "int32": (INT32, [-(2**31), 2**31 - 1, 0, 1]),
    "int64": (INT64, [-(2**63), 2**63 - 1, 2**53 + 1, 2_147_483_700]),
    "float32": (FLOAT32, [0.1, math.nan, -math.inf, 3.4e38]),
    "float64": (FLOAT64, [0.1 + 0.2, math.nan, math.inf, 5e-324]),
    "zero": (FLOAT64, [-0.0, 0.0, -1.5, 1.7976931348623157e308]),
    "money": (Decimal(9, 2), [D("19.99"), D("-0.01"), D("9999999.99"), D(0)]),
    "long_decimal": (Decimal(18, 4), [D("1.0001"), D("-99999999999999.9999"), D(10_000), D(0)]),
    "whole": (Decimal(38, 0), [D("9" * 38), D("-" + "9" * 38), D(1), D(0)]),
    "fraction": (Decimal(38, 38), [D("0." + "9" * 38), D("-1e-38"), D("0.5"), D(0)]),
    "string": (String(), ["", "é😀\U0010ffff" * 20, "tab\t\\N\r\n\"'{,}", "NULL"]),
    "binary": (Binary(), [b"", b"\0\xff", b"\\x00", b"a"]),
    "date": (Date(), [-1, 0, 2_932_897, -719_528]),
    "time": (Time(6), [0, 1, 86_399_999_999, 30_600_000_000]),
    "local": (Timestamp(6, False), [-1_500_000, YEAR_10000, YEAR_1_BC, 30_600_000_000]),
    "zoned": (Timestamp(6, True), [-1_500_000, YEAR_10000, YEAR_1_BC, 1]),
}
EXTREMES |= {
    f"{name}_list": (list_of(type_), [values, [], [None, values[0]], None])
    for name, (type_, values) in EXTREMES.items()
}

# The old type, the new one, and pairs of a stored value and what it becomes.
WIDENINGS = {
    "int_long": (INT32, INT64, [(-(2**31), -(2**31))]),
    "float_double": (FLOAT32, FLOAT64, [(0.1, 0.10000000149011612), (math.inf, math.inf)]),
    "int_double": (INT32, FLOAT64, [(2**31 - 1, 2147483647.0)]),
    "long_double": (INT64, FLOAT64, [(10, 10.0), (2**53, 2.0**53), (2**60, 2.0**60), (-(2**63), -(2.0**63))]),
    "int_decimal": (INT32, Decimal(12, 2), [(-(2**31), D("-2147483648.00"))]),
    "long_decimal": (INT64, Decimal(21, 2), [(2**63 - 1, D("9223372036854775807.00"))]),
    "long_tight_decimal": (INT64, Decimal(38, 30), [(99_999_999, D(99_999_999))]),
    "precision": (Decimal(8, 2), Decimal(20, 2), [(D("-12.50"), D("-12.50"))]),
    "scale": (Decimal(8, 2), Decimal(9, 3), [(D("12.50"), D("12.500")), (D("999999.99"), D("999999.990"))]),
    "tight_scale": (Decimal(38, 0), Decimal(38, 2), [(D("9" * 36), D("9" * 36))]),
    "boolean_text": (Boolean(), String(), [(True, "true"), (False, "false")]),
    "int_text": (INT64, String(), [(7, "7"), (-(2**63), "-9223372036854775808")]),
    "decimal_text": (
        Decimal(12, 10),
        String(),
        [(D("12.50"), "12.5"), (D(10), "10"), (D("-0.5"), "-0.5"), (D(0), "0"), (D("1e-10"), "0.0000000001")],
    ),
    "fraction_text": (Decimal(2, 2), String(), [(D("0.50"), "0.5"), (D("-0.05"), "-0.05"), (D(0), "0")]),
    "float_text": (FLOAT32, String(), [(0.5, "0.5"), (0.1, "0.10000000149011612")]),
    "double_text": (
        FLOAT64,
        String(),
        [
            (10.0, "10"),
            (0.1 + 0.2, "0.30000000000000004"),
            (-1e-7, "-0.0000001"),
            (1e23, "1" + "0" * 23),
            (2.0**60, "1152921504606846976"),
            (math.nan, "NaN"),
            (-math.inf, "-Infinity"),
        ],
    ),
}
WIDENINGS |= {
    f"{name}_list": (
        list_of(old),
        list_of(new),
        [([None, *(a for a, _ in pairs)], [None, *(b for _, b in pairs)]), ([], [])],
    )
    for name, (old, new, pairs) in WIDENINGS.items()
}

# The old type, the new one, and a value that would not survive.
LOSSES = {
    "past 2^53": (INT64, FLOAT64, 2**53 + 1),
    "largest int64": (INT64, FLOAT64, 2**63 - 1),
    "too many digits": (INT64, Decimal(38, 30), 100_000_000),
    "past 38 digits": (Decimal(38, 0), Decimal(38, 2), D("1" + "0" * 36)),
    "in a list": (list_of(INT64), list_of(FLOAT64), [1, 2**53 + 1]),
}

"""Generated JSON values, sent to every column type, read back equal or do not land. Floats are announced."""

import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np

from tests.support.project import decimal, logical, optional, record

TYPES = {
    "boolean": "boolean",
    "int32": "int",
    "int64": "long",
    "float32": "float",
    "float64": "double",
    "money": decimal(12, 2),
    "wide": decimal(38, 9),
    "read_int": "long",
    "read_money": decimal(12, 2),
    "text": "string",
    "json": "string",
    "binary": "bytes",
    "day": logical("date", "int"),
    "clock": logical("time-micros"),
    "instant": logical("timestamp-micros"),
    "nanos": logical("timestamp-nanos"),
    "local": logical("local-timestamp-micros"),
    "list": {"type": "array", "items": "double"},
}
EDGES = ["true", "0", "-0.0", "7.0", "21.3", "1e-400", "1e400", "5e-324", "1e22", "9007199254740993.0"]


def generated(seed, count):
    """JSON texts: numbers, strings, and ISO 8601 dates, times and timestamps."""
    dice = random.Random(seed)

    def digits(*lengths):
        return "".join(dice.choices("0123456789", k=dice.choice(lengths)))

    for _ in range(count):
        whole = dice.choice(["", "-"]) + str(int(digits(1, 3, 9, 16, 19, 40)))
        fraction = f"{whole}.{digits(1, 2, 2, 9, 17, 30)}"
        moment = datetime(1, 1, 2) + timedelta(seconds=dice.randrange(9998 * 365 * 86_400))
        stamp = f"{moment.isoformat()}.{digits(0, 3, 6, 7, 9, 10)}".rstrip(".")
        word = "".join(dice.choices('aé😀 "\\\n\x00:1e-', k=dice.randrange(6)))
        yield from (whole, fraction, f"{fraction}e{dice.choice([-330, -40, -3, 2, 30, 300])}")
        zone = dice.choice(["Z", "+05:30", "-08:00"])
        yield from map(json.dumps, (fraction, word, stamp + zone, stamp, stamp[:10], stamp[11:]))


def exactly(text):
    return json.loads(text, parse_float=Decimal, parse_int=Decimal)


def is_equal(sent, stored, nanoseconds):
    if isinstance(stored, date | time):
        places = "".join(re.findall(r"\.(\d+)", sent)).ljust(10, "0")
        expected = type(stored).fromisoformat(sent)
        if getattr(expected, "tzinfo", None):
            expected = expected.astimezone(UTC)
        return stored == expected and int(places[6:]) == 10 * (nanoseconds or 0)
    if isinstance(stored, bool) or isinstance(sent, bool):
        return stored is sent or stored == json.dumps(sent)
    if isinstance(stored, str) and isinstance(sent, str):
        return stored == sent
    return stored is not None and Decimal(stored) == Decimal(sent)


def is_nearest_float(sent, stored, announced):
    """Unannounced, a 64-bit float may round only a number of up to 17 digits that does not underflow."""
    if Decimal(repr(stored)) == sent or stored == sent:
        return True
    if stored == float(sent):
        digits = "".join(map(str, sent.as_tuple().digits)).rstrip("0")
        return announced or (len(digits) <= 17 and abs(stored) > 1e-307)
    narrow = np.float32(float(sent))
    return stored == float(narrow) and (announced or Decimal(str(narrow)) == sent)


def test_a_value_reads_back_equal_or_is_dead_lettered_or_is_an_announced_float(project_on):
    project_on.write("c.avsc", record(**{name: optional(each) for name, each in TYPES.items()}))
    consumers = {"strict": {"reads": ["read_int", "read_money"]}}  # Its columns do not widen.
    project = project_on.configure({"contract": "c.avsc", "json_columns": ["json"], "consumers": consumers})
    cases = [(name, text) for text in (*EDGES, *generated(seed=1, count=10)) for name in TYPES]
    messages = [f'{{"{name}": {f"[{text}]" if name == "list" else text}}}'.encode() for name, text in cases]
    project.feed(*messages[: len(messages) // 2])
    project.feed(*messages[len(messages) // 2 :])

    rows = project.query("SELECT * FROM landing.s")
    announced = [event["path"] for event in project.events("precision_lost")]
    assert sorted(announced) == ["float32", "float64", "int32", "int64", "list"]
    assert len(rows) + sum(count for _, count in project.held()) == len(cases)
    assert {cases[row["_offset"]][0] for row in rows} == TYPES.keys() - {"binary"}
    for row in rows:
        name, text = cases[row["_offset"]]
        sent, stored = exactly(text), row[name][0] if name == "list" else row[name]
        if name == "json":
            assert exactly(stored) == sent, text
        elif isinstance(stored, float):
            assert is_nearest_float(sent, stored, name in announced), (name, text, stored)
        else:
            assert is_equal(sent, stored, row.get(f"{name}__nanos")), (name, text, stored)

"""A JSON message may be nested 900 deep, whichever reader takes it."""

import json
from random import Random

import pyarrow as pa
import pytest

from gate.decode.json.nesting import too_deep

TEXTS = ["", "]", "}}", "[[", "{", '"', "\\", '\\"', '\\\\"]', "é", "\n"]


def nested(random, depth):
    """JSON of exactly that depth, whose keys and texts have brackets, quotes and backslashes."""
    before, after = [], []
    for _ in range(depth):
        text = json.dumps(random.choice(TEXTS) + random.choice(TEXTS), ensure_ascii=False)
        opening, closing = random.choice([("[", "]"), (f"[{text},", "]"), (f"{{{text}:", "}")])
        before.append(opening)
        after.append(closing)
    return "".join([*before, "1", *reversed(after)])


def test_only_brackets_outside_texts_count():
    random = Random(1)
    depths = [random.choice([0, 3, 899, 900, 901, 902]) for _ in range(60)]
    payloads = pa.array([nested(random, each).encode() for each in depths])
    assert too_deep(payloads[5:]) == [row for row, depth in enumerate(depths[5:]) if depth > 900]


def test_many_lists_side_by_side_are_not_deep():
    assert too_deep(pa.array([json.dumps(each).encode() for each in ([[1, {}]] * 2000, "[" * 2000)])) == []


@pytest.mark.parametrize("has_schema", [False, True])
@pytest.mark.parametrize("others", [0, 200], ids=["in Python", "natively"])
def test_a_record_lands_up_to_the_limit_and_is_set_aside_past_it(project, others, has_schema):
    schema = {"type": "object", "properties": {"depth": {"type": "integer"}, "value": {}}}
    prefix = project.register(schema, kind="JSON").prefix if has_schema else b""

    def message(depth):
        return prefix + f'{{"depth":{depth},"value":{"[" * (depth - 1)}1{"]" * (depth - 1)}}}'.encode()

    project.feed(prefix + b'{"depth":3,"value":[[1],{"a":1}]}')
    for depth in (900, 901, 940):
        project.feed(*[message(3)] * others, message(depth))
    assert [each for each in project.column("depth") if each > 3] == [900]
    assert [each["records"] for each in project.holds()] == [2]

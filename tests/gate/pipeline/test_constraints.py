"""`enforce_constraints` checks plain JSON against the contract's constraints."""

import pytest

CONTRACT = {
    "type": "object",
    "properties": {
        "n": {"type": "number", "minimum": 0, "multipleOf": 0.01},
        "code": {"type": ["string", "null"], "pattern": "^[A-Z]+$", "maxLength": 3},
        "ship": {"type": "object", "properties": {"kg": {"type": "integer", "exclusiveMaximum": 10}}},
        "tags": {"type": "array", "uniqueItems": True, "items": {"type": "string", "minLength": 1}},
    },
}
VALID = [{"n": 19.99, "code": "EUR", "ship": {"kg": 9}, "tags": ["a"]}, {"code": None, "new": 1}]
INVALID = [
    {"n": -1},
    {"n": 0.001},
    {"code": "eur"},
    {"code": "EURO"},
    {"code": 12},
    {"ship": {"kg": 10}},
    {"tags": ["a", "a"]},
    {"tags": [""]},
]


@pytest.fixture
def stream(project):
    project.write("c.json", CONTRACT)
    return {"contract": "c.json"}


def test_a_record_that_breaks_a_constraint_is_set_aside_until_the_setting_is_off(project, stream):
    project.configure(stream | {"enforce_constraints": True}).feed(*VALID, *INVALID)
    assert (project.column("_offset"), project.held()) == ([0, 1], [("record", len(INVALID))])
    assert project.ask("holds", 1)["samples"][0]["reason"].startswith("at /n: -1 is less than")
    project.configure(stream).ask("replay", 1)
    assert len(project.rows()) == len(VALID + INVALID)


def test_a_rebuild_keeps_rows_from_before_the_setting_unless_afresh(project, stream):
    project.configure(stream).feed(*VALID, *INVALID)
    project.configure(stream | {"enforce_constraints": True}).ask("apply")
    assert project.ask("rebuild", "s")["landed"] == len(VALID + INVALID)
    assert project.ask("rebuild", "s", "--afresh", status=1)["landed"] == len(VALID)


def test_a_decimal_that_is_sent_as_text_is_checked_as_a_number(project):
    project.write("c.yml", "schema_id: c\nversion: v1\nfields:\n  d: {type: 'decimal(12,2)', minimum: 0}\n")
    project.configure({"contract": "c.yml", "enforce_constraints": True}).feed({"d": "-1.00"}, {"d": "1.00"})
    assert project.column("d") == [1]

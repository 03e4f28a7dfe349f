"""A consumer's `null_as` for a record, which is flattened into columns."""

import pytest

from tests.support.project import optional, record

SHIP = record(ship=optional(record("Ship", city="string", floor="int", geo=record("Geo", zone="string"))))


@pytest.mark.parametrize(
    ("null_as", "shown"),
    [
        ({"ship": 0}, ["0", 0, "0"]),
        ({"ship": "unknown"}, ["unknown", None, "unknown"]),
        ({"ship": "unknown", "ship.floor": -1, "ship.geo": "far"}, ["unknown", -1, "far"]),
        ({"ship": '{"floor": 7, "geo": {"zone": "Z"}}'}, [None, 7, "Z"]),
    ],
)
def test_a_records_value_reaches_its_columns(project_on, null_as, shown):
    p = project_on.configure({"consumers": {"c": {"null_as": null_as}}})
    version = p.register(SHIP)
    p.feed(version(ship=None), version(ship={"city": "Oslo", "floor": 2, "geo": {"zone": "A"}}))
    rows = p.query("SELECT ship__city, ship__floor, ship__geo__zone FROM published.c__s")
    assert {tuple(row.values()) for row in rows} == {tuple(shown), ("Oslo", 2, "A")}

import pytest

from tests.support.project import optional, record


@pytest.mark.parametrize(
    ("null_as", "faulty"),
    [
        ({"ship": "unknown"}, ["ship.floor"]),
        ({"ship": "unknown", "ship.floor": 0}, []),
        ({"ship": '{"city": "?", "floor": 1.5}'}, ["ship.floor"]),
        ({"ship": '{"city": "?", "floor": 1}'}, []),
    ],
)
def test_a_records_value_must_fit_each_of_its_columns(project, null_as, faulty):
    contract = project.write("c.avsc", record(ship=optional(record("Ship", city="string", floor="int"))))
    project.configure({"contract": contract, "consumers": {"c": {"null_as": null_as}}})
    findings = project.ask("lint", status=len(faulty))["findings"]
    assert [each["path"] for each in findings if each["rule"] == "invalid_null_as"] == faulty

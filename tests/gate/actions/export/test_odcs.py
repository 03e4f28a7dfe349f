import json

import pytest
import yaml

from tests.support.in_process import driftgate
from tests.support.odcs import standard
from tests.support.project import decimal, field, logical, optional, record

ORDER = record(
    "Created",
    id="long",
    amount=field(decimal(12, 2), unit="USD", meaning="Gross"),
    at=logical("timestamp-micros"),
    email=optional("string"),
)


def exported(project):
    result = project.cli("export", "s", "--as", "odcs")
    assert result.status == 0, result
    standard().validate(document := yaml.safe_load(result.out))
    return project.write("s.odcs.yaml", result.out), document


def test_an_export_states_the_contract_its_key_and_what_is_protected(project):
    settings = {"current": {"key": ["id"]}, "protect": {"email": "drop"}, "topic": "shop.orders"}
    project.configure({"contract": (avro := project.write("order.avsc", ORDER)), **settings})

    file, document = exported(project)

    (table,) = document["schema"]
    by_name = {each["name"]: each for each in table["properties"]}
    assert (table["name"], table["physicalName"]) == ("s", "shop.orders")
    assert [name for name, each in by_name.items() if each.get("primaryKey")] == ["id"]
    assert (by_name["email"]["classification"], by_name["email"]["required"]) == ("restricted", False)
    assert by_name["amount"] == {
        "name": "amount",
        "logicalType": "number",
        "physicalType": "decimal(12,2)",
        "required": True,
        "description": "Gross",
        "customProperties": [{"property": "unit", "value": "USD"}, {"property": "meaning", "value": "Gross"}],
    }
    assert json.loads(driftgate("diff", avro, file, "--format", "json").out)["status"] == "unchanged"
    project.configure({"contract": file, **settings})
    assert exported(project)[1] == document


@pytest.mark.slow
def test_an_export_can_replace_the_contract_that_a_stream_has_learned(project):
    assert "nothing to export" in project.cli("export", "s", "--as", "odcs").err
    grams, kilos = (project.register(record(weight=field("int", unit=each))) for each in ("g", "kg"))
    project.feed(grams(weight=500))
    project.configure({"contract": exported(project)[0]})

    project.feed(grams(weight=7), kilos(weight=1))

    assert project.rows() == [{"weight": 500}, {"weight": 7}]
    assert "`weight` changes unit from g to kg" in project.holds()[0]["summary"]


@pytest.mark.slow
def test_a_split_stream_has_an_object_for_each_event_type(project):
    project.configure({"split_by": "record"})
    paid, sent = project.register(record("Paid", cents="long")), project.register(record("Sent", to="string"))
    project.feed(paid(cents=1), sent(to="Oslo"))

    objects = exported(project)[1]["schema"]

    assert {each["name"]: each["properties"][0]["name"] for each in objects} == {
        "s__paid": "cents",
        "s__sent": "to",
    }

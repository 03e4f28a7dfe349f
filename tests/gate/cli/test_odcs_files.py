"""ODCS contracts wherever a schema file is taken."""

import json
from decimal import Decimal

import duckdb
import pytest

from tests.support.in_process import driftgate
from tests.support.project import Version

pytestmark = pytest.mark.slow

SHOP = """\
apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
schema:
  - name: refunds
    properties:
      - {name: price, logicalType: integer}
  - name: orders
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - name: price
        logicalType: number
        physicalType: decimal(8,2)
        required: true
        customProperties: [{property: unit, value: USD}]
      - name: buyer
        logicalType: object
        properties:
          - {name: email, logicalType: string, classification: restricted}
"""


def orders(project, text=SHOP, name="shop.yaml"):
    return project.write(name, text) + "#orders"


def test_diff_points_at_the_line_of_the_chosen_object(project):
    new = orders(project, SHOP.replace("USD", "EUR").replace("id: shop", "id: store"), "new.yaml")
    result = driftgate("diff", orders(project), new, "--format", "github")
    assert result.status == 1
    assert "new.yaml,line=12," in result.out
    assert "the contract's `id` changes from shop to store" in result.out


def test_a_contract_types_plain_json_and_holds_what_lacks_a_required_field(project):
    project.configure({"contract": orders(project)})
    project.feed({"id": 1, "price": 9.9, "buyer": {"email": "a@example.com"}}, {"id": 2})
    assert project.rows() == [{"id": 1, "price": Decimal("9.90"), "buyer__email": "a@example.com"}]
    assert [hold["records"] for hold in project.holds()] == [1]
    in_euros = orders(project, SHOP.replace("USD", "EUR"), "new.yaml")
    assert [each["kind"] for each in project.ask("check", "s", in_euros, status=1)["changes"]] == [
        "unit_changed"
    ]


def test_lint_warns_of_a_classified_field_that_is_not_protected(project):
    project.configure({"contract": orders(project)})
    assert "`buyer.email` is tagged as personal" in project.cli("lint").out
    project.configure({"contract": orders(project), "protect": {"buyer.email": "drop"}})
    assert "tagged as personal" not in project.cli("lint").out


def test_register_makes_avro_for_an_avro_topic_and_its_messages_land(project):
    file = orders(project, SHOP + "servers: [{server: prod, type: kafka, format: avro}]")
    project.configure({"contract": file})
    registered = project.cli("register", "s-value", file, "--format", "json")
    assert registered.err == ""
    with project.services() as services:
        schema = json.loads(services.registry.version("s-value", 1).text)
    write = Version(json.loads(registered.out)["id"], schema, "AVRO")
    project.feed(write(id=1, price=Decimal("9.90"), buyer=None))
    assert project.rows() == [{"id": 1, "price": Decimal("9.90"), "buyer__email": None}]


def test_register_says_what_json_schema_cannot_state(project):
    result = project.cli("register", "s-value", orders(project))
    assert result.status == 0
    assert "in JSON Schema, `price`" in result.err
    protobuf = orders(project, SHOP + "servers: [{server: prod, type: kafka, format: protobuf}]")
    assert "Register the `.proto` file" in project.cli("register", "s-value", protobuf).err


def test_a_live_table_is_verified_but_the_file_is_not_patched(project):
    with duckdb.connect(project.folder / "warehouse.duckdb") as warehouse:
        warehouse.execute("CREATE SCHEMA shop; CREATE TABLE shop.orders (id BIGINT, price DECIMAL(8,1))")
    arguments = ("--table", "shop.orders", "--contract", orders(project))
    found = project.cli("verify-live", *arguments)
    assert found.status == 1
    assert "decimal(8,2)" in found.out.lower()
    assert (
        "is an ODCS contract, which cannot be patched"
        in project.cli("sync-from-live", "--apply", *arguments).err
    )

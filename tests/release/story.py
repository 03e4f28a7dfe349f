"""A short life of a project, which leaves something of each kind in each store."""

from decimal import Decimal

import duckdb

from tests.support.project import Project, Version, decimal, field, optional, record

BY = ("--by", "data-team")
FIELDS = {
    "id": "long",
    "amount": field(decimal(12, 2), unit="USD"),
    "fee": field("int", unit="USD"),
    "weight": field("int", unit="g"),
    "city": field("string"),
    "note": field("string", meaning="What the customer wrote"),
}
COUPON = {"coupon": optional("string")}
GIFT = {"gift": optional("boolean")}
EUROS = {"fee": field("int", unit="EUR")}
CHANGES = {
    "first": {},
    "coupon": COUPON,
    "cents": COUPON | {"amount": field(decimal(12, 2), unit="USD cents")},
    "town": COUPON | {"city": None, "town": field("string", aliases=["city"])},
    "reworded": COUPON | {"note": field("string", meaning="The customer's words")},
    "late": COUPON | GIFT,
    "euros": COUPON | GIFT | EUROS,
    "kilos": COUPON | GIFT | EUROS | {"weight": field("int", unit="kg")},
}


def schema(version):
    return record("Order", **{name: each for name, each in (FIELDS | CHANGES[version]).items() if each})


def order(version, id_, **values):
    """A message. The versions are registered in the order of `CHANGES`, which gives their ids."""
    usual = {"id": id_, "amount": 10, "fee": 1, "weight": 500, "city": "Lyon", "note": "Ring"} | values
    writer = Version(list(CHANGES).index(version) + 1, schema(version), "AVRO")
    return writer(usual | {"amount": Decimal(usual["amount"])})


def readings(level, count):
    return [{"level": level + level * (each % 5) // 10} for each in range(count)]


def live_through(folder):
    streams = {
        "orders": {"contract": "orders.avsc", "consumers": {"finance": {"reads": ["id", "amount"]}}},
        "visits": {},
        "shares": {},
        "readings": {"checks": {"magnitude": "hold"}},
    }
    project = Project(folder, streams=streams, live={"tables": [{"table": "crm.customers"}]})
    project.write("orders.avsc", schema("first"))
    _orders(project)
    streams["orders"]["consumers"]["sales"] = {"policy": "landing", "reads": ["id", "city"], "owner": "sales"}
    project.configure(streams=streams).ask("apply")
    _visits(project)
    project.feed(b'{"share": 0.1234567890123456789012}', stream="shares")
    project.feed(*readings(20, 1200), stream="readings")
    project.feed(*readings(20_000, 200), stream="readings")
    alter_warehouse(project, "CREATE SCHEMA crm; CREATE TABLE crm.customers (id BIGINT, fax VARCHAR)")
    project.ask("monitor")
    return project


def _act(project, action, hold, *mapping):
    project.ask(action, hold, *mapping, "--reason", "Agreed", *BY)


def _orders(project):
    def send(version, id_, **values):
        project.register(schema(version), "orders-value")
        project.feed(order(version, id_, **values), stream="orders")

    send("first", 1)
    send("coupon", 2, coupon="SPRING")
    send("cents", 3, amount=1250)
    _act(project, "approve", 1, "--convert", "amount=0.1")
    _act(project, "revoke", 1)
    project.ask("rebuild", "orders", *BY, status=1)
    _act(project, "approve", 1, "--convert", "amount")
    send("town", 4, town="Osaka")
    _act(project, "approve", 2, "--rename", "city=town")
    send("reworded", 5, note="Knock")
    _act(project, "approve", 3, "--same-meaning", "note")
    project.feed(order("late", 6, gift=True), stream="orders")
    project.register(schema("late"), "orders-value")
    project.ask("replay", 4, *BY)
    send("euros", 7, fee=2)
    _act(project, "approve", 5, "--new-column", "fee=fee_eur")
    project.feed(order("first", 0)[:-2], stream="orders")
    _act(project, "reject", 6)
    send("kilos", 8, weight=2)


def _visits(project):
    project.ask("ingest", "visits", project.write("visits.jsonl", '{"page": "a"}\n{"page": "b"}\n'))
    project.feed({"page": "c", "seen": {f"tenant_{each}": each for each in range(30)}}, stream="visits")
    _act(project, "approve", 8, "--as-json", "seen")


def alter_warehouse(project, statement):
    with duckdb.connect(project.folder / "warehouse.duckdb") as connection:
        connection.execute(statement)

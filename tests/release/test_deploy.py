import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal

import httpx
import psycopg
import pytest
from confluent_kafka.admin import AdminClient
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.release import ROOT
from tests.release.compose import SERVICES, Broker, Container, set_up_database
from tests.support.kafka import KafkaMissingError, wait_until
from tests.support.ports import free_port
from tests.support.postgres import Postgres, find_programs

SECRETS = {
    "POSTGRES_PASSWORD": "a p@ss/word:#%",
    "DRIFTGATE_ADMIN_TOKEN": "for-the-admin",
    "DRIFTGATE_PRODUCER_TOKEN": "for-the-producers",
}
CONTRACT = (ROOT / "deploy/orders.avsc").read_text()


def test_ports_are_published_on_loopback_and_workers_can_be_scaled():
    assert {name: each.get("ports") for name, each in SERVICES.items()} == {
        "kafka": ["127.0.0.1:9092:9092"],
        "postgres": ["127.0.0.1:5432:5432"],
        "server": ["127.0.0.1:8081:8081"],
        "worker": None,
        "debezium": None,
    }


def test_every_secret_must_come_from_the_environment():
    settings = [item for each in SERVICES.values() for item in each["environment"].items()]
    secrets = [value for name, value in settings if "PASSWORD" in name or "TOKEN" in name]
    assert {re.sub(r"^\$\{(\w+):\?.*\}$", r"\1", value) for value in secrets} == set(SECRETS)


def test_the_image_runs_driftgate_as_the_user_who_owns_the_archive():
    image = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    uid, home = re.search(r"useradd --uid (\d+) --home-dir (\S+) --create-home", image).groups()
    assert re.findall(r"^USER (.*)", image, re.MULTILINE) == [uid] != ["0"]
    assert f"raw:{home}" in SERVICES["worker"]["volumes"]
    assert 'ENTRYPOINT ["driftgate"]' in image


@pytest.fixture
def postgres():
    """A server of the stack's own, with the options of its service."""
    if find_programs() is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    with Postgres(options=SERVICES["postgres"]["command"][1:]) as server:
        yield server


@pytest.fixture
def stack(tmp_path, postgres):
    """The broker, the server and two workers, once all are healthy. They must then stop cleanly."""
    *shared, first, second = (str(free_port()) for _ in range(6))
    ports = dict(zip(("9092", "9093", "19092", "8081"), shared, strict=True)) | {"5432": postgres.port}
    kafka, database, server = (
        Container(name, tmp_path, ports, SECRETS) for name in ("kafka", "postgres", "server")
    )
    workers = [Container("worker", tmp_path, ports | {"9464": port}, SECRETS) for port in (first, second)]
    config = tmp_path / "deploy/driftgate.yml"
    config.write_text(server.localised(config.read_text()))
    assert not any(each.is_healthy() for each in (kafka, server, *workers))

    set_up_database(postgres, database.environment)
    try:
        broker = Broker(kafka)
    except KafkaMissingError as error:
        pytest.skip(str(error))
    log = tmp_path / "log"
    with broker, log.open("ab") as output, ExitStack() as running:
        wait_until(lambda: kafka.is_healthy() and database.is_healthy(), "Kafka and PostgreSQL are healthy")
        processes = [running.enter_context(each.start(output)) for each in (server, *workers)]
        for process in processes:
            running.callback(process.kill)

        def is_up():
            assert [each.poll() for each in processes] == [None] * 3, log.read_text()
            return all(each.is_healthy() for each in (server, *workers))

        wait_until(is_up, "the server and the workers are healthy")
        yield broker, server
        for process in processes:
            process.terminate()
        assert [each.wait(60) for each in processes] == [0] * 3, log.read_text()
    assert [secret for secret in SECRETS.values() if secret in log.read_text()] == []


def send_orders(broker, url, schema, amounts):
    login = f"producers:{SECRETS['DRIFTGATE_PRODUCER_TOKEN']}"
    with SchemaRegistryClient({"url": url, "basic.auth.user.info": login}) as registry:
        serialize = AvroSerializer(registry, schema)
        context = SerializationContext("orders", MessageField.VALUE)
        orders = [{"order_id": str(each), "amount": each, "placed_at": datetime.now(UTC)} for each in amounts]
        broker.produce("orders", [{"key": e["order_id"], "value": serialize(e, context)} for e in orders])


def partitions_by_worker(broker):
    admin = AdminClient(broker.settings())
    members = admin.describe_consumer_groups(["driftgate"])["driftgate"].result().members
    return [len(member.assignment.topic_partitions) for member in members]


def test_the_stack_lands_holds_and_approves(stack, postgres, tmp_path):
    broker, server = stack
    url = server.localised("http://127.0.0.1:8081")

    def published():
        with psycopg.connect(postgres.url("driftgate")) as connection:
            if connection.execute("SELECT to_regclass('published.finance__orders')").fetchone()[0]:
                return connection.execute(
                    "SELECT count(*), sum(amount) FROM published.finance__orders"
                ).fetchone()
            return 0, None

    def events():
        return {json.loads(each.value())["event"] for each in broker.read("driftgate.changes")}

    send_orders(broker, url, CONTRACT, map(Decimal, range(1, 101)))
    wait_until(lambda: published()[0] >= 100, "the orders have landed")
    wait_until(lambda: partitions_by_worker(broker) == [2, 2], "the workers share the topic")
    assert published() == (100, 5050)

    send_orders(broker, url, CONTRACT.replace('"USD"', '"USD cents"'), map(Decimal, range(100, 2100, 100)))
    wait_until(lambda: len(broker.read("orders.dlq")) == 20, "the orders in cents are held")
    assert published() == (100, 5050)
    assert httpx.get(f"{url}/console/holds/1").status_code == 401
    page = httpx.get(f"{url}/console/holds/1", auth=("admin", SECRETS["DRIFTGATE_ADMIN_TOKEN"]))
    assert "USD cents" in page.text

    approval = server.exec("driftgate", "approve", "1", "--convert", "amount", "--reason", "Cents now")
    assert approval.returncode == 0, approval.stderr
    assert published() == (120, 5050 + 210)
    assert list(tmp_path.glob("raw/raw/orders/*.parquet"))
    wait_until(lambda: {"created", "held", "approved"} <= events(), "the change log is on its topic")

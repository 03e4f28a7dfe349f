"""The compose file's connector feeds its workers. It runs from the jars that its image has."""

import json
import re
from decimal import Decimal

import psycopg

from tests.peers.connect import JARS, JAVA
from tests.release import ROOT
from tests.release.compose import Container
from tests.release.test_deploy import SECRETS, postgres, stack  # noqa: F401
from tests.support.kafka import wait_until
from tests.support.ports import free_port


def test_a_change_in_the_shop_reaches_its_current_table(stack, postgres, tmp_path):  # noqa: F811
    _, server = stack
    connector = Container("debezium", tmp_path, server.ports | {"8083": free_port()}, SECRETS)
    for path in tmp_path.glob("deploy/debezium/*.properties"):
        path.write_text(connector.localised(path.read_text()))
    url = connector.localised("postgresql://driftgate@postgres:5432/")
    created = connector.exec("psql", "-v", "ON_ERROR_STOP=1", "--file", "shop.sql", url + "driftgate")
    assert created.returncode == 0, created.stderr
    image = (ROOT / "deploy/debezium/Dockerfile").read_text().replace("/opt/debezium", str(JARS))
    _, *arguments = json.loads(re.search(r"^ENTRYPOINT (.*)", image, re.MULTILINE)[1])
    log = tmp_path / "connect.log"

    def has(*rows):
        assert process.poll() is None, log.read_text()[-4000:]
        with psycopg.connect(postgres.url("driftgate")) as connection:
            table = '"current"."shop.public.customers"'
            if connection.execute("SELECT to_regclass(%s)", [table]).fetchone()[0]:
                return tuple(connection.execute(f"SELECT name, balance FROM {table} ORDER BY id")) == rows
            return False

    with log.open("w") as output, connector.start(output, [*JAVA, *arguments]) as process:
        try:
            wait_until(lambda: has(("Ada", Decimal("19.99")), ("Bo", 5)), "the snapshot has landed")
            change = "TRUNCATE customers; INSERT INTO customers VALUES (3, 'Cy', 1)"
            assert connector.exec("psql", "--command", change, url + "shop").returncode == 0
            wait_until(lambda: has(("Cy", 1)), "the changes have landed")
        finally:
            process.kill()
    assert SECRETS["POSTGRES_PASSWORD"] not in log.read_text()

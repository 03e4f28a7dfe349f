"""What Prometheus, a load balancer and a log collector see of the server and of a worker."""

import json
import re
import socket
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from gate import Client
from gate.config.load import load_config
from gate.web.server import serving
from tests.support.damage import damage_first_event
from tests.support.inbox import open_inbox
from tests.support.kafka import wait_until
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.project import Project, field, optional, record
from tests.support.topics import LiveProject

ALERTS = Path(__file__).parents[3] / "docs" / "alerts.yml"


@pytest.fixture
def project(tmp_path, quick_broker):
    """With a broker of its own, since a scrape asks for the lag."""
    return Project(tmp_path, kafka=quick_broker)


def scrape(url, **options):
    """By name and the labels' values, which are sorted by label."""
    response = httpx.get(f"{url}/metrics", timeout=30, **options).raise_for_status()
    return {
        " ".join([each.name, *(value for _, value in sorted(each.labels.items()))]): each.value
        for family in text_string_to_metric_families(response.text)
        for each in family.samples
    }


def status(url):
    try:
        return httpx.get(url).status_code
    except httpx.ConnectError:
        return None


def test_the_server_reports_what_other_processes_have_done(project):
    project.configure({"limits": {"columns": 50}, "checks": {"learn_records": 200, "new_code": "hold"}})
    v1 = project.register(record(n=field("int", unit="s"), state="string"))
    v2 = project.register(record(n=field("long", unit="s"), state="string", a=optional("int")))
    v3 = project.register(record(n=field("long", unit="min"), state="string", a=optional("int")))
    with serving(load_config(project.config)) as url:
        assert scrape(url)["schema_halt_total s"] == 0
        assert not (project.folder / ".driftgate" / "ledger.db").exists()
        project.feed(*[v1(n=1, state="paid")] * 200)
        scrape(url)
        project.feed(v2(n=1, state="paid"), v3(n=1, state="paid"), v3(n=2, state="paid"), b"junk")
        project.feed(v2(n=1, state="void"))
        found = scrape(url)

    expected = {
        "drift_deviation_count additive s": 1,
        "drift_deviation_count widening s": 1,
        "drift_deviation_count semantic s": 2,
        "drift_deviation_count destructive s": 0,
        "plan_fingerprint_changed s": 1,
        "schema_halt_total s": 1,
        "driftgate_value_drift_total new_code s": 1,
        "driftgate_records_consumed_total s": 205,
        "driftgate_records_landed s": 201,
        "driftgate_records_dead_lettered s": 4,
        "driftgate_records_held s": 4,
        "driftgate_open_holds schema s": 1,
        "driftgate_open_holds record s": 2,
        "driftgate_columns s": 3,
        "driftgate_column_limit s": 50,
    }
    assert {name: found[name] for name in expected} == expected
    assert found["driftgate_oldest_hold_age_seconds s"] > 0


def test_a_damaged_log_entry_costs_only_its_own_count(project):
    project.feed({"n": 1})
    damage_first_event(project)
    project.feed({"n": [2]})
    with serving(load_config(project.config)) as url:
        found = scrape(url)
    assert (found["driftgate_records_landed s"], found["schema_halt_total s"]) == (1, 1)


def test_a_wrong_kafka_property_costs_only_the_lag(project):
    project.feed({"n": 1})
    project.configure(kafka=project.settings["kafka"] | {"no.such.property": "1"})
    with serving(load_config(project.config)) as url:
        found = scrape(url)
    assert (found["driftgate_records_landed s"], "driftgate_lag_records s" in found) == (1, False)


def test_metrics_need_a_token_and_probes_do_not(project):
    name = 'a "b" \\c'
    project.configure(streams={name: {}}, server={"tokens": [{"name": "prometheus", "token": "t"}]})
    with serving(load_config(project.config)) as url:
        assert [status(f"{url}/{path}") for path in ("metrics", "healthz", "readyz")] == [401, 200, 200]
        assert scrape(url, headers={"Authorization": "Bearer t"})[f"driftgate_columns {name}"] == 0


def test_a_server_without_its_ledger_is_alive_but_not_ready(project):
    with (
        Postgres() as postgres,
        serving(load_config(project.configure({"managed": False}, ledger=postgres.url()).config)) as url,
    ):
        Client(url).admit("s", json.dumps(record(n="long")))
        assert scrape(url)["driftgate_commit_seconds_count s"] == 1
        postgres.stop()
        assert (status(f"{url}/healthz"), status(f"{url}/readyz"), scrape(url)["driftgate_ledger_up"]) == (
            200,
            503,
            0,
        )
        postgres.start()
        assert (status(f"{url}/readyz"), scrape(url)["driftgate_ledger_up"]) == (200, 1)


def test_a_worker_serves_metrics_logs_json_and_notifies(tmp_path, kafka):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with open_inbox() as inbox:
        live = LiveProject(tmp_path, kafka).configure(
            {"on_hold": "pause"}, notify={"all": {"url": inbox.url("all")}}
        )
        live.kafka.produce(live.topic, [b'{"n": 1}', b"junk", b'{"n": 2}', b'{"n": 3}'])
        worker = live.start("run", "--metrics-port", port, "--log-format", "json")
        try:
            wait_until(lambda: len(inbox.got["all"]) == 2, "both events are told")
            wait_until(lambda: status(f"{url}/readyz") == 200, "the worker is ready")
            found = scrape(url)
            assert (status(f"{url}/healthz"), status(f"{url}/other")) == (200, 404)
        finally:
            worker.terminate()
            assert worker.wait(60) == 0

    names = ("records_landed", "lag_records", "paused_partitions", "stream_failing")
    assert [found[f"driftgate_{name} s"] for name in names] == [1, 2, 1, 0]
    assert found["driftgate_commit_seconds_sum s"] > 0

    lines, held = [json.loads(line) for line in live.output.splitlines()], live.events("held")[0]
    assert {line["run"] for line in lines} == {held["run"]}
    assert [(line["stream"], line["hold"]) for line in lines if line.get("event_id") == held["id"]] == [
        ("s", 1)
    ]

    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"\b(?:drift|schema|plan)\w+", rule["expr"])}
    assert "schema_halt_total" in used
    of_tables = {name for name in used if name.startswith("driftgate_table_")}  # test_tables.py has these.
    assert used - of_tables <= {key.split()[0] for key in found}


@pytest.fixture
def without_kafka(project):
    return project.configure(kafka={"bootstrap.servers": f"127.0.0.1:{free_port()}"})


def test_a_worker_without_kafka_is_alive_but_not_ready(without_kafka):
    port = free_port()
    worker = without_kafka.start("run", "--metrics-port", port)
    try:
        wait_until(lambda: status(f"http://127.0.0.1:{port}/healthz") == 200, "the worker is alive")
        assert status(f"http://127.0.0.1:{port}/readyz") == 503
    finally:
        worker.kill()
        worker.wait()


def test_a_metrics_port_in_use_is_an_input_error(without_kafka):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = without_kafka.cli("run", "--metrics-port", taken.getsockname()[1])
    assert (result.status, "Choose another --metrics-host or --metrics-port" in result.err) == (2, True)

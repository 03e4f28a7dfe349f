"""On Iceberg a worker refreshes current tables after its commits, and says so if it cannot."""

import pyarrow as pa
import pytest

from gate.services import Services
from tests.support.debezium import current
from tests.support.sinks import IcebergLanding


@pytest.fixture
def warehouse(live):
    landing = IcebergLanding(live.folder)
    live.configure({"current": {"key": ["id"]}}, landing=landing.setting)
    return landing


def test_a_run_until_idle_completes_it_even_if_a_killed_worker_left_nothing_to_land(
    live, warehouse, monkeypatch
):
    live.send({"id": 1, "v": 1}, {"id": 1, "v": 2})
    live.drain()
    assert current(live) == [{"id": 1, "v": 2}]
    with monkeypatch.context() as killed:
        killed.setattr(Services, "_refresh_current", lambda *_: None)
        live.ask("ingest", "s", live.write("a.json", {"id": 2, "v": 1}))
    assert len(current(live)) == 1
    live.drain()
    assert current(live) == [{"id": 1, "v": 2}, {"id": 2, "v": 1}]


def test_a_refresh_that_fails_fails_the_stream_until_its_cause_is_gone(live, warehouse):
    warehouse.catalog.create_namespace("current")
    warehouse.catalog.create_table("current.s", pa.schema([("mine", pa.int64())]))
    live.send({"id": 1})
    result = live.run()
    assert (result.status, "current.s exists, and the gate did not make it" in result.err) == (2, True)
    with live.worker():
        assert "Its current table is behind" in live.wait_for_states(s="failing")["s"].reason
        warehouse.catalog.drop_table("current.s")
        live.wait_for_states(s="idle")
        assert current(live) == [{"id": 1}]

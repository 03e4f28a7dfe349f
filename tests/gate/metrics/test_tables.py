import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from gate.metrics.collector import Metrics
from tests.support.sinks import DuckDBLanding


def test_a_watched_tables_drift_is_counted_and_stays_a_finding_until_it_is_mended(project, clock):
    shop = DuckDBLanding(project.folder)
    shop.execute("CREATE TABLE t (id int)")
    project.write("c.yml", "schema_id: t\nversion: 1\nfields: {id: {type: int, nullable: true}}")
    live = {"tables": [{"db": shop.setting, "table": "main.t", "contract": "c.yml"}], "attempts": 1}
    project.configure(streams={}, live=live, landing="duckdb:///own.duckdb")

    def after_monitor(status):
        project.ask("monitor", status=status)
        with project.services() as services:
            families = text_string_to_metric_families(Metrics(services).text().decode())
        samples = [each for family in families for each in family.samples]
        ours = [each for each in samples if each.labels.get("table") == "main.t"]
        assert {each.labels["database"] for each in ours} == {shop.setting}
        ours += [each for each in samples if each.labels.get("stream") == "__tables"]
        return {
            (each.name.removeprefix("driftgate_table_"), each.labels.get("class")): each.value
            for each in ours
        }

    first = after_monitor(0)
    shop.execute("ALTER TABLE t ALTER id TYPE smallint")
    narrowed = after_monitor(1)
    shop.execute("ALTER TABLE t ALTER id TYPE int")
    clock.advance(3600)
    mended = after_monitor(1)
    shop.path.write_bytes(shop.path.read_bytes()[:5000])
    unread = after_monitor(3)

    def history(name, change_class=None):
        return [each[name, change_class] for each in (first, narrowed, mended, unread)]

    assert (
        history("drift_total", "destructive")
        == history("drift_deviation_count", "destructive")
        == [0, 1, 1, 1]
    )
    assert history("drift_total", "widening") == [0, 0, 1, 1]
    assert history("findings") == [0, 1, 0, 0]
    assert history("snapshot_failures") == [0, 0, 0, 1]
    _, second, third, fourth = history("snapshot_timestamp_seconds")
    assert second + 3600 <= third == fourth

    alerts = (Path(__file__).parents[3] / "docs" / "alerts.yml").read_text()
    used = set(re.findall(r"driftgate_table_(\w+)", alerts))
    assert used
    assert used <= {name for name, _ in first}

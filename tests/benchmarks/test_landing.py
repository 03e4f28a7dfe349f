"""The comparison's own checks and arithmetic."""

import sys
from dataclasses import replace

import pyarrow as pa
import pytest

from benchmarks.landing import changes, orders, report, results
from benchmarks.landing.checking import COMPARED, check
from benchmarks.landing.contestants.tables import flat
from benchmarks.landing.processes import Cost, Failure, measure


@pytest.fixture(scope="module")
def produced():
    return flat(orders.generate(200))


def entry(startup, run, read=101_000, compiling=0):
    runs = [Cost(run, run, 1, compiling=compiling)]
    return results.Entry(101_000, read, "a machine", "abc", runs, [Cost(startup, startup, 1)])


def test_any_share_passes_in_any_order_but_not_a_lost_or_repeated_row(produced):
    check(produced.take([7, 3, 150]), produced, 3, {})
    for rows in ([7, 3], [7, 3, 3], [7, 3, 150, 150]):
        with pytest.raises(Failure, match="and not 3"):
            check(produced.take(rows), produced, 3, {})


@pytest.mark.parametrize("name", COMPARED)
def test_values_in_the_wrong_rows_fail(produced, name):
    backwards = produced[name].take(pa.array(range(199, -1, -1)))
    landed = produced.set_column(produced.schema.get_field_index(name), name, backwards)
    with pytest.raises(Failure, match=f"produced: {name}\\."):
        check(landed, produced, 200, {})


def test_ratios_project_a_share_and_count_compiling_as_startup():
    gate, peer = entry(startup=2, run=3), entry(startup=1, run=2, read=11_000, compiling=4)
    assert report.ratios(gate, peer, "cpu") == pytest.approx((10, 5))
    assert report.ratios(gate, peer, "wall") == pytest.approx((10, 11 / 3))
    assert report.ratios(entry(startup=2, run=2.1), peer, "cpu") == (None, None)


@pytest.mark.parametrize(
    ("target", "expected"), [(5, "met"), (10, "met only without start-up"), (11, "**not met**")]
)
def test_verdicts(target, expected):
    assert report.verdict(target, 10, 5) == expected


def test_partial_runs_merge_and_other_sizes_are_not_compared(tmp_path):
    path = tmp_path / "results.json"
    results.save(path, "avro-duckdb", "gate", entry(2, 3))
    results.save(path, "avro-duckdb", "loop", entry(1, 41))
    results.save(path, "avro-duckdb", "floor", replace(entry(1, 2), messages=500_000))
    text = report.markdown(results.load(path))
    assert "| 40.00 | 13.67 | 40.00 | 13.67 | 10: met |" in text
    assert "| The floor |  |  |  |  | measured on another topic or machine |" in text


def test_a_program_that_fails_is_not_a_result(tmp_path):
    with pytest.raises(Failure, match="exited with 1:\nno broker"):
        measure([sys.executable, "-c", "raise SystemExit('no broker')"], tmp_path)


def test_the_outcome_of_changes_is_each_live_keys_last_values(produced):
    made = [changes.Change(*each) for each in [("c", 1), ("c", 2), ("u", 1), ("d", 2), ("-", 2), ("c", 3)]]
    rows = produced.to_pylist()
    assert changes.outcome(made, produced).to_pylist() == [
        rows[2] | {"order_id": 1},
        rows[5] | {"order_id": 3},
    ]
    assert len(changes.outcome(changes.mixed(200), produced)) == 80 - 10


def test_a_rate_of_changes_leaves_out_tombstones():
    text = report.markdown({"changes-duckdb": {"gate": entry(2, 3)}})
    assert "| Avro changes to DuckDB | 95,000 | 31,983 | 100,000: **not met** |" in text


@pytest.mark.parametrize(
    ("run", "cells"),
    [(3.2, "1.20 | 1.07 | at most 1.3: met |"), (4, "2.00 | 1.33 | at most 1.3: **not met** |")],
)
def test_a_workload_is_compared_with_another(run, cells):
    text = report.markdown({"avro-duckdb": {"gate": entry(2, 3)}, "protobuf-duckdb": {"gate": entry(2, run)}})
    assert f"| Protobuf to DuckDB | Avro to DuckDB | {cells}" in text

import pytest

from gate.sinks.duckdb import tuning


@pytest.mark.parametrize(
    ("rows", "idle_cpu", "is_kept"), [(100_000, 0.9, True), (100_000, 0.1, False), (1_000, 0.9, False)]
)
def test_a_second_after_the_last_commit_only_a_backlog_keeps_the_file(rows, idle_cpu, is_kept):
    assert bool(tuning.kept_after_commit(0.05, rows, 1.0, idle_cpu, is_kept=False)) == is_kept

import pyarrow as pa
import pytest

from gate.cli.rows import print_rows

NANOS = "2020-01-02 03:04:05.123456789"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        pytest.param(f"timestamp_ns '{NANOS}'", NANOS, id="alone"),
        pytest.param(f"{{'at': timestamp_ns '{NANOS}', 'n': 1}}", {"at": NANOS, "n": 1}, id="struct"),
        pytest.param("[[date '10000-01-02'], NULL]", [["10000-01-02"], None], id="list of lists"),
        pytest.param("array_value(date '10000-01-02')", ["10000-01-02"], id="array"),
        pytest.param("map {1: date '10000-01-02'}", [[1, "10000-01-02"]], id="map"),
    ],
)
def test_a_time_that_python_cannot_hold_is_printed_as_text(project, value, expected):
    project.configure().feed({"id": 1})
    assert project.ask("query", f"SELECT {value} AS v") == [{"v": expected}]
    assert project.cli("query", f"SELECT {value} AS v").status == 0


def printed(capsys, *batches):
    print_rows(pa.concat_tables(map(pa.table, batches)).to_reader())
    return capsys.readouterr().out.splitlines()


def test_rows_of_several_batches_are_one_aligned_table(capsys):
    lines = printed(capsys, {"id": [7], "name": ["a"]}, {"id": [100000], "name": ["b"]})
    assert lines == ["    id  name", "     7  a", "100000  b"]


def test_a_long_result_has_one_header_and_its_columns_never_narrow(capsys):
    lines = printed(capsys, {"id": range(10_001, -1, -1)})
    assert lines == ["   id", *(f"{each:5}" for each in range(10_001, -1, -1))]


def test_a_query_before_anything_has_landed_says_what_to_run(project):
    hint = "Nothing has landed yet. Run `driftgate run` or `driftgate ingest` first."
    result = project.configure().cli("query", "SELECT * FROM landing.s")
    assert (result.status, hint in result.err) == (2, True)
    assert hint not in project.cli("query", "SELEC 1").err
    project.feed({"id": 1})
    assert hint not in project.cli("query", "SELECT * FROM landing.other").err

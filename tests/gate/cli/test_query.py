import pytest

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

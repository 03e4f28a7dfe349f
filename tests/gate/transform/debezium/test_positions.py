"""Each connector's positions sort as its log does."""

import json

import pyarrow as pa
import pytest

from gate.transform.debezium.positions import source_positions


def sql_server(commit, change, serial):
    return {"commit_lsn": commit, "change_lsn": change, "event_serial_no": serial}


BINLOG = [
    ("r", {"file": "bin.000009", "pos": 900, "row": 0}),
    ("u", {"file": "bin.000009", "pos": 900, "row": 0}),
    ("u", {"file": "bin.000009", "pos": 900, "row": 10}),
    ("u", {"file": "bin.999999", "pos": 1000, "row": 0}),
    ("u", {"file": "bin.1000000", "pos": 4, "row": 0}),
]
# Each connector's changes to one row, oldest first. `r` is a snapshot's read.
LOGS = {
    "postgresql": [
        ("r", {"lsn": 100, "sequence": '[null,"100"]'}),
        ("u", {"lsn": 100}),
        ("u", {"lsn": 255, "sequence": '["90000","7"]'}),  # This sequence is not its own.
        ("r", {"lsn": 300}),
        ("u", {"lsn": 280, "sequence": '["310","280"]'}),  # Written before that snapshot, committed after.
        ("r", {"lsn": None, "sequence": '["400","410"]'}),  # An incremental snapshot.
        ("u", {"lsn": 2**40}),
    ],
    "mysql": BINLOG,
    "mariadb": BINLOG,
    "sqlserver": [
        ("r", sql_server("00000027:00000758:0005", None, None)),
        ("u", sql_server("00000027:00000ac0:0007", "00000027:00000700:0002", 1)),
        ("u", sql_server("00000027:00000ac0:0007", "00000027:00000700:0002", 2)),
        ("u", sql_server("00000027:00000ac0:0007", "00000027:00000ac0:0001", 1)),
        ("u", sql_server("00000028:00000001:0001", "00000028:00000001:0000", 1)),
    ],
    "oracle": [
        ("r", {"scn": "999"}),
        ("u", {"scn": "990", "commit_scn": "1001"}),
        ("u", {"scn": "1000", "commit_scn": "1001"}),
        ("u", {"scn": 1002, "commit_scn": 1003}),
    ],
}


def positions(connector, changes):
    sources = [json.dumps({"connector": connector} | source) for _, source in changes]
    return source_positions(pa.array(sources), pa.array([op for op, _ in changes])).to_pylist()


@pytest.mark.parametrize("connector", LOGS)
def test_later_changes_have_greater_positions(connector):
    found = positions(connector, LOGS[connector])
    assert found == sorted(set(found))


@pytest.mark.parametrize("connector", [*LOGS, "db2", None, ["mysql"]])
def test_a_source_that_tells_no_position_has_none(connector):
    names = ("lsn", "sequence", "file", "pos", "commit_lsn", "scn")
    changes = [("u", dict.fromkeys(names, value)) for value in (None, "", [1], -1, 2**200)]
    assert positions(connector, changes) == [None] * len(changes)

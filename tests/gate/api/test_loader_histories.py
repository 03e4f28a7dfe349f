"""Every value that a loader has stored survives its schema's history, its crashes and the gate's outages."""

import os
from collections import Counter

import pytest

import gate
from gate.config.load import load_config
from gate.web.server import serving
from tests.support.loader_histories import Loader

HISTORIES = int(os.environ.get("DRIFTGATE_TEST_HISTORIES", 2))
SEED = int(os.environ.get("DRIFTGATE_TEST_SEED", 0))
CASES = [
    *((each, "read_columns") for each in ("duckdb", "postgres", "snowflake")),
    *((each, "own names") for each in ("duckdb", "postgres", "snowflake")),
    *((each, "not at all") for each in ("duckdb", "postgres", "snowflake")),
    ("postgres", "information_schema"),
]


@pytest.mark.parametrize(("warehouse", "style"), CASES, indirect=["warehouse"])
def test_every_stored_value_survives(project, warehouse, style):
    streams = [f"s{n}" for n in range(HISTORIES * (3 if style == "not at all" else 1))]
    project.configure(streams={name: {"managed": False} for name in streams})
    seen = Counter()
    with (
        serving(load_config(project.config)) as url,
        gate.Client(url, attempts=1, allow_stale=True) as client,
    ):
        for name in streams:
            seen += Loader(warehouse, client, name, style, f"{SEED} {name} {style}").run(steps=3)
    assert seen["outages"]
    assert seen["CACHE_STALE"]
    assert seen["crashes"] or style == "not at all"

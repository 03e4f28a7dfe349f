"""An older DuckDB reads the warehouse."""

import pickle
import subprocess
from contextlib import closing

from gate.sinks.duckdb.sink import DuckDBSink
from tests.gate.sinks.test_views import EXACT, publish
from tests.peers.engines import PYTHON
from tests.support.commits import FINANCE, ORDERS

READER = """
import duckdb, pickle, sys
with duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False}) as warehouse:
    sys.stdout.buffer.write(pickle.dumps([warehouse.sql(sql).fetchone() for sql in sys.argv[2:]]))
"""


def test_duckdb_1_4_reads_a_new_warehouse_and_its_views(tmp_path):
    path = tmp_path / "warehouse.duckdb"
    with closing(DuckDBSink(path)) as sink:
        publish(sink, EXACT)
    queries = ["SELECT version()", f"FROM {ORDERS}", f"FROM {FINANCE}"]
    output = subprocess.run([PYTHON, "-c", READER, path, *queries], stdout=subprocess.PIPE, check=True).stdout
    [version], stored, published = pickle.loads(output)
    assert version.startswith("v1.4.")
    assert list(stored[: len(EXACT)]) == [case[1] for case in EXACT.values()]
    assert list(published) == [case[-1] for case in EXACT.values()]

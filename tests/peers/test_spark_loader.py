"""A loader runs the gate's Spark DDL on real Spark, with Iceberg tables."""

import uuid

import pytest

import gate
from gate.config.load import load_config
from gate.web.server import serving
from tests.gate.api.test_loader_tables import EVERY_TYPE
from tests.peers.engines import SparkError
from tests.support.loader_histories import Loader
from tests.support.loaders import Warehouse
from tests.support.project import field, record


@pytest.fixture
def warehouse(spark, tmp_path):
    name = f"c{uuid.uuid4().hex[:8]}"
    spark.set(f"spark.sql.catalog.{name}.table-default.format-version", "3")  # for VARIANT
    spark.use({"name": name, "uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": str(tmp_path / "lake")})
    spark.sql("CREATE NAMESPACE landing")
    return Warehouse("spark", lambda statement: [tuple(row.values()) for row in spark.sql(statement)])


@pytest.fixture
def asked(project):
    with serving(load_config(project.configure({"managed": False}).config)) as url:
        yield gate.Client(url, attempts=1, allow_stale=True)


@pytest.mark.parametrize(("style", "steps"), [("read_columns", 2), ("own names", 1)])
def test_every_stored_value_survives(asked, warehouse, style, steps):
    assert Loader(warehouse, asked, "s", style, style).run(steps)["crashes"]


def test_a_table_of_every_type_reads_back_as_it_was_made(asked, warehouse):
    warehouse.run(warehouse.admit(asked, EVERY_TYPE).ddl)
    assert warehouse.admit(asked, EVERY_TYPE).ddl == []


def test_the_partitioning_is_no_column_and_a_comment_stays_text(asked, warehouse):
    warehouse.query("CREATE TABLE landing.s (Id INT, n INT) PARTITIONED BY (bucket(4, Id))")
    assert warehouse.columns() == {"Id": "int", "n": "int"}
    warehouse.admit(asked, record(id="int", n="int"))
    warehouse.run(warehouse.admit(asked, record(id="int", n=field("double", unit="it's ${x}"))).ddl)
    assert ("n", "double", '{"unit": "it\'s ${x}"}') in warehouse.query("DESCRIBE TABLE landing.s")


@pytest.mark.parametrize("value", [2**53 + 1, 2**63 - 1])
def test_a_widening_that_would_alter_a_value_fails_first(asked, warehouse, value):
    warehouse.run(warehouse.admit(asked, record(n="long")).ddl)
    warehouse.query(f"INSERT INTO landing.s VALUES ({value})")
    with pytest.raises(SparkError, match="would not survive"):
        warehouse.run(warehouse.admit(asked, record(n="double")).ddl)
    assert (warehouse.columns(), warehouse.values("n")) == ({"n": "bigint"}, [value])

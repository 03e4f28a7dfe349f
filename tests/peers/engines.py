"""The other engines, which run in an environment of their own."""

import os
import subprocess
import uuid
from contextlib import contextmanager
from multiprocessing import Pipe
from pathlib import Path

BENCH = Path(__file__).parents[2] / ".bench"
PYTHON = BENCH / "engines/bin/python"


class SparkError(Exception):
    pass


class Spark:
    def __init__(self, connection):
        self._connection = connection

    def use(self, properties):
        """Makes the catalog that these PyIceberg properties describe the current one."""
        name, uri = properties.get("name", f"c{uuid.uuid4().hex[:8]}"), properties["uri"]
        options = {"type": "rest", "uri": uri, "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}
        if uri.startswith("sqlite:///"):
            options = {"type": "jdbc", "uri": uri.replace("sqlite:///", "jdbc:sqlite:")}
            options |= {"warehouse": properties["warehouse"], "jdbc.schema-version": "V1"}
        self.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in (options | {"cache-enabled": "false"}).items():
            self.set(f"spark.sql.catalog.{name}.{key}", value)
        self.sql(f"USE {name}")

    def set(self, key, value):
        self._ask("set", key, value)

    def sql(self, statement):
        """Returns the rows as dicts. A timestamp comes in UTC, without its zone."""
        return self._ask("sql", statement)

    def column(self, statement):
        return [next(iter(row.values())) for row in self.sql(statement)]

    def stream(self, table, column, options):
        return self._ask("stream", table, column, options)

    def _ask(self, *request):
        self._connection.send(request)
        error, answer = self._connection.recv()
        if error:
            raise SparkError(error)
        return answer


@contextmanager
def spark_session(folder):
    ours, theirs = Pipe()
    script = Path(__file__).with_name("spark_session.py")
    command = [PYTHON, script, str(theirs.fileno()), BENCH / "engines-jars"]
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "TZ": "UTC"}
    env |= {"PYSPARK_PYTHON": str(PYTHON), "SPARK_HOME": str(next(BENCH.glob("engines/lib/*/*/pyspark")))}
    with (
        (folder / "spark.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, pass_fds=[theirs.fileno()], stdout=log, stderr=log),
        ours,
    ):
        theirs.close()
        yield Spark(ours)
        ours.send(None)

"""An Iceberg table as another program sees it, through PyIceberg."""

from pathlib import Path

from registry.model.types import INT32
from tests.support.commits import commit, create, numbered


def orders(landing):
    return landing.catalog.load_table("landing.orders")


def configure(landing, properties):
    orders(landing).transaction().set_properties(properties).commit_transaction()


def fill(sink, count):
    create(sink, {"n": INT32}, rows=numbered(n=[0]))
    for n in range(1, count):
        commit(sink, rows=numbered(n, n=[n]))


def files(table):
    return {task.file.file_path for task in table.scan().plan_files()}


def on_disk(landing):
    return {str(path) for path in Path(landing.setting["iceberg"]["warehouse"]).rglob("*.parquet")}

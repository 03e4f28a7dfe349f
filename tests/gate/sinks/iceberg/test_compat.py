"""The private names of PyIceberg that `gate/sinks/iceberg/compat.py` relies on."""

import inspect
import re
from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io import pyarrow as arrow_io
from pyiceberg.schema import Schema
from pyiceberg.table import ManifestGroupPlanner, Table
from pyiceberg.table.update import AssignUUIDUpdate
from pyiceberg.types import LongType, NestedField
from requests import Session

from gate.sinks.iceberg import compat
from tests.support.sinks import IcebergLanding


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        (Table, "_do_commit", ["self", "updates", "requirements"]),
        (SqlCatalog, "_convert_orm_to_iceberg", ["self", "orm_table"]),
        (ManifestGroupPlanner, "_build_residual_evaluator", ["self", "spec_id"]),
        (ManifestGroupPlanner, "_build_partition_projection", ["self", "spec_id"]),
        (arrow_io, "_read_all_delete_files", ["io", "tasks"]),
        (
            arrow_io.ArrowScan,
            "_record_batches_from_scan_tasks_and_deletes",
            ["self", "tasks", "deletes_per_file"],
        ),
    ],
)
def test_a_private_function_keeps_its_signature(owner, name, parameters):
    assert list(inspect.signature(getattr(owner, name)).parameters) == parameters


def test_a_staged_creation_gives_up_its_table_and_updates(tmp_path):
    catalog = IcebergLanding(tmp_path).catalog
    catalog.create_namespace("s")

    table, updates = compat.staged(
        catalog.create_table_transaction("s.t", Schema(NestedField(1, "n", LongType())))
    )

    assert table.name() == ("s", "t")
    assert isinstance(updates[0], AssignUUIDUpdate)
    assert not catalog.table_exists("s.t")


def test_the_timeout_reaches_a_rest_catalogs_requests(monkeypatch):
    def request(self, method, url, timeout=None, **options):
        raise TimeoutError(timeout)

    monkeypatch.setattr(Session, "request", request)

    with pytest.raises(TimeoutError, match=r"^7$"):
        compat.rest_catalog("default", {"uri": "http://127.0.0.1"}, 7)


def test_no_other_module_uses_a_private_name():
    private = re.compile(r"(?<!self)(?<!cls)\._[a-z]|^from pyiceberg.*\b_[a-z]", re.MULTILINE)
    modules = Path(compat.__file__).parent.glob("*.py")
    assert [module.name for module in modules if private.search(module.read_text())] == ["compat.py"]

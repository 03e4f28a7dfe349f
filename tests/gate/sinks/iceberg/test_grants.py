"""`doctor` on a REST catalog."""

import pytest
from pyiceberg.catalog.rest import RestCatalog

from tests.support.iceberg_java import rest_catalog
from tests.support.project import Project


@pytest.mark.service
def test_writes_are_tried_and_leave_nothing(tmp_path):
    def doctor(service, status):
        project.configure(landing={"iceberg": {"uri": uri, "warehouse": service}})
        checks = project.ask("doctor", status=status)["checks"]
        [table] = [each for each in checks if each["subject"] == "table landing.s"]
        return table["status"], "may only read" in (table["problem"] or "")

    with rest_catalog(lake := tmp_path / "lake") as uri:
        project, catalog = Project(tmp_path), RestCatalog("test", uri=uri)
        assert (doctor("plain", 0), catalog.list_namespaces()) == (("warning", False), [])

        catalog.create_namespace("landing")
        assert (doctor("readonly", 1), doctor("s3tables", 0)) == (("fault", True), ("warning", False))
        assert (doctor("plain", 0), catalog.list_tables("landing"), lake.exists()) == (
            ("ok", False),
            [],
            False,
        )

        project.feed({"n": 1})
        before = catalog.load_table("landing.s").metadata_location, set(lake.rglob("*"))
        assert (doctor("readonly", 1), doctor("plain", 0)) == (("fault", True), ("ok", False))
        assert (catalog.load_table("landing.s").metadata_location, set(lake.rglob("*"))) == before

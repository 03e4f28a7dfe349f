"""datacontract-cli lints exports."""

import os
import subprocess

from tests.peers.engines import PYTHON
from tests.support.project import decimal, field, logical, optional, record
from tests.support.protobuf import meta, order

ORDER = record(
    "Created",
    id="long",
    amount=field(decimal(12, 2), unit="USD", meaning="Gross"),
    at=logical("timestamp-millis"),
    size={"type": "enum", "name": "Size", "symbols": ["S", "L"]},
    email=optional("string"),
    lines={"type": "array", "items": record("Line", sku="string", count=field("int", default=1))},
    fees={"type": "map", "values": "double"},
    reference=["int", "string"],
)
SHIPMENT = order(f"double weight = 1 {meta(unit='kg')}; google.protobuf.Struct extra = 2; reserved 3;")


def lint(project, text):
    """It has the standard's JSON Schema in its package, and without references it fetches nothing."""
    command = [
        PYTHON.with_name("datacontract"),
        "lint",
        "--no-inline-references",
        project.write("c.yaml", text),
    ]
    quiet = os.environ | {"DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true", "COLUMNS": "200"}
    return subprocess.run(command, cwd=project.folder, env=quiet, capture_output=True, text=True, timeout=60)


def test_lint_accepts_an_export_and_refuses_a_spoiled_one(project):
    created = {"contract": project.write("c.avsc", ORDER), "current": {"key": ["id"]}}
    types = {"Created": created, "Order": {"contract": project.write("s.proto", SHIPMENT)}}
    project.configure({"split_by": "record", "types": types, "protect": {"email": "drop"}})
    text = project.cli("export", "s", "--as", "odcs").out
    assert "name: s__created" in text
    assert "name: s__order" in text

    accepted = lint(project, text)
    assert accepted.returncode == 0, accepted.stdout

    refused = lint(project, text.replace("logicalType: integer", "logicalType: long"))
    assert refused.returncode == 1
    assert "logicalType" in refused.stdout

"""Checks of a schema in pull requests, and when a producer registers it."""

import json

import httpx
import pytest

from gate.config.load import load_config
from gate.web.server import serving
from tests.support.project import field, optional, record

V1 = record(id="int", amount=field("long", unit="USD"))
V2 = record(id="long", amount=field("long", unit="USD"), note=optional("string"))
CENTS = record(id="int", amount=field("long", unit="USD cents"))
FINANCE = {"finance": {"reads": ["amount"]}}


def test_check_needs_only_the_config_and_changes_nothing(project):
    assert project.cli("check", "s", project.write("v2.avsc", V2)).status == 2
    project.configure({"contract": project.write("c.avsc", V1), "consumers": FINANCE})
    cents = project.write("cents.avsc", CENTS)
    before = sorted(project.folder.iterdir())
    safe, unsafe = (
        project.ask("check", "s", project.folder / "v2.avsc"),
        project.ask("check", "s", cents, status=1),
    )
    assert (safe["status"], safe["consumers"], len(safe["ddl"])) == (
        "non_breaking",
        {"finance": "unchanged"},
        2,
    )
    assert (unsafe["status"], unsafe["consumers"], unsafe["plan"]) == (
        "breaking",
        {"finance": "breaking"},
        None,
    )
    for format_, sign in (
        ("text", "breaking[unit_changed]"),
        ("markdown", "| finance |"),
        ("github", "::error "),
    ):
        assert sign in project.cli("check", "s", cents, "--format", format_).out
    assert sorted(project.folder.iterdir()) == before
    with serving(load_config(project.config)) as url:
        assert project.ask("check", "s", cents, "--url", url, status=1) == unsafe
    assert project.cli("check", "s", cents, "--url", url).status == 3


@pytest.mark.parametrize(("enforced", "status"), [(False, 200), (True, 409)])
def test_the_matrix_can_be_enforced_at_registration(project, enforced, status):
    project.configure(
        {"contract": project.write("c.avsc", V1), "consumers": FINANCE},
        registry={"enforce_on_register": enforced},
    )
    with serving(load_config(project.config)) as url:
        other, first, cents = (
            httpx.post(f"{url}/subjects/{subject}/versions", json={"schema": json.dumps(schema)})
            for subject, schema in (("other-value", CENTS), ("s-value", V1), ("s-value", CENTS))
        )
    assert (other.status_code, first.status_code, cents.status_code) == (200, 200, status)
    assert not enforced or "finance reads `amount`, whose unit changed" in cents.json()["message"]

"""Protobuf in the import, `init`, `discover`, the console and the registry's veto."""

import contextlib

import httpx
import pytest

from gate.config.load import load_config
from gate.web.server import serving
from tests.support.in_process import driftgate
from tests.support.project import Project
from tests.support.protobuf import Registered, meta, order, proto3
from tests.support.topics import LiveProject

pytestmark = pytest.mark.slow

FILE = proto3(f"message Key {{ string id = 1; }} message Order {{ double weight = 1 {meta(unit='kg')}; }}")
SECOND = b"\x02\x02"


def test_a_registry_is_imported_and_starts_a_project(project, tmp_path):
    (folder := tmp_path / "old").mkdir()
    old = Project(folder)
    Registered(old, proto3("message Box { int32 n = 1; }"), "parts.proto")
    references = [{"name": "parts.proto", "subject": "parts.proto", "version": 1}]
    boxed = Registered(old, order("Box box = 1;", 'import "parts.proto";'), references=references)
    Registered(old, order("int32 n = 1;"), "plain-value")
    with serving(load_config(old.config)) as url:
        assert project.ask("import-registry", url) == {
            "copied": 3,
            "unchanged": 0,
            "skipped": [],
            "warnings": [],
        }
        (folder := tmp_path / "new").mkdir()
        with contextlib.chdir(folder):
            assert driftgate("init", "--from-registry", url).status == 0
    assert "  int32 n = 1;\n" in (folder / "schemas/plain.proto").read_text()
    header = [("__value_schema_id", b"\x01" + boxed.guid + b"\0")]
    project.feed(b"\x0a\x02\x08\x07", headers=[header])
    assert project.rows() == [{"box__n": 7}]


def test_discover_the_console_and_the_veto_follow_the_topics_message(tmp_path, kafka):
    live = LiveProject(tmp_path, kafka, registry={"enforce_on_register": True})
    subject = f"{live.topic}-value"
    live.send(Registered(live, FILE, subject)("Order", SECOND, weight=1.5))
    found = live.cli("discover", "s")
    assert "Name it as FILE#shop.Order" in found.err
    live.configure({"contract": live.write("c.proto", found.out) + "#shop.Order"})
    in_grams = FILE.replace('"kg"', '"g"')
    refused = live.ask("register", subject, live.write("g.proto", in_grams), status=1)["refused"]
    assert "`weight` changes unit from kg to g" in refused
    assert live.ask("register", subject, live.write("v2.proto", FILE + "message Other {}"))["version"] == 2

    live.send(Registered(live, in_grams, subject)("Order", SECOND, weight=7))
    live.run()
    with serving(load_config(live.config)) as url, httpx.Client(base_url=url, trust_env=False) as client:
        for page, expected in {
            "streams/s": "weight",
            "holds/1": "changes unit from kg to g",
            "holds/1/records": "7.0",
            f"versions?subject={subject}": "<ins>in g</ins>",
        }.items():
            assert expected in client.get(f"/console/{page}").raise_for_status().text, page

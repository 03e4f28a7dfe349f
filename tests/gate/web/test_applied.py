"""The loaders' routes, the metrics and the registry's veto follow what is applied, as the pages do."""

import json

import httpx
import pytest

from gate.config.load import load_config
from gate.web.server import serving
from tests.support.project import Project, record

pytestmark = pytest.mark.slow

WIDER = {"schema": json.dumps(record(n="long"))}


def test_a_new_stream_and_then_its_new_consumer_are_followed(tmp_path):
    project = Project(tmp_path, registry={"enforce_on_register": True})
    new = {"contract": project.write("new.avsc", record(n="int")), "managed": False}
    with serving(load_config(project.config)) as url, httpx.Client(base_url=url, timeout=60) as client:
        assert client.post("/gate/v1/streams/new/check", json=WIDER).status_code == 404
        project.configure(streams={"new": new}).ask("apply")
        assert 'driftgate_columns{stream="new"} 1.0' in client.get("/metrics").text
        assert client.post("/gate/v1/streams/new/check", json=WIDER).json()["allowed"]

        project.configure(streams={"new": new | {"consumers": {"bi": {"policy": "strict"}}}}).ask("apply")
        (tmp_path / "new.avsc").unlink()  # As when the config was applied on another host.
        assert client.post("/subjects/new-value/versions", json=WIDER).status_code == 409
        for route in ("check", "admit"):
            answer = client.post(f"/gate/v1/streams/new/{route}", json=WIDER).json()
            assert (answer["allowed"], list(answer["consumers"])) == (False, ["bi"])

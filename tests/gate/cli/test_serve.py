import signal

import httpx
import pytest

from tests.support.registries import body, server_process, write_config

pytestmark = pytest.mark.slow


def test_it_listens_on_loopback_stops_cleanly_and_keeps_its_schemas(tmp_path):
    config = write_config(tmp_path)
    with server_process(config) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        assert httpx.post(f"{url}/subjects/a/versions", json=body("int")).is_success
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    with server_process(config) as (process, url):
        assert httpx.get(f"{url}/subjects").json() == ["a"]
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0

"""The commands of the guide to change capture run, with real Debezium. Only addresses and paths differ."""

import os
import re
import shlex
import signal

import pytest

from tests.peers.connect import STANDALONE
from tests.release import ROOT
from tests.support.kafka import wait_until
from tests.support.ports import free_port
from tests.support.postgres import Postgres, find_programs
from tests.support.registries import server_process, write_config
from tests.test_manual import shell, shows, steps

TOPIC = "shop.public.customers"
# The messages in the topic after each block of the guide. A delete is followed by a tombstone.
SENT = (0, 0, 3, 3, 6, 6, 7, 7, 7, 7, 10, 10)


@pytest.fixture
def connect_script(tmp_path, monkeypatch):
    """Stands in for Kafka's script, which is not on Maven Central, and ends the process that it starts."""
    script, pid = tmp_path / "bin/connect-standalone.sh", tmp_path / "connect.pid"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\necho $$ > {pid}\nexec {shlex.join(STANDALONE)} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv(
        "PATH", os.pathsep.join(map(str, (script.parent, find_programs(), os.environ["PATH"])))
    )
    yield
    if pid.exists():
        os.kill(int(pid.read_text()), signal.SIGKILL)


def test_the_guide_runs_and_prints_what_it_shows(tmp_path, tmp_path_factory, kafka, connect_script):
    with (
        Postgres() as source,
        server_process(write_config(tmp_path_factory.mktemp("registry"))) as (_, registry),
    ):
        local = {
            "5432": str(source.port),
            "8083": str(free_port()),
            "127.0.0.1:9092": kafka.bootstrap,
            "http://127.0.0.1:8081": registry,
            "/opt/debezium": str(tmp_path_factory.mktemp("plugins")),
        }
        for (script, shown), sent in zip(steps(ROOT / "docs/change-capture.md"), SENT, strict=True):
            output = shell(re.sub("|".join(local), lambda found: local[found[0]], script), tmp_path)
            assert shows(output, shown), output
            if "wal_level" in script:
                source.restart()
            wait_until(lambda sent=sent: len(kafka.read(TOPIC)) == sent, f"Debezium has sent {sent}")

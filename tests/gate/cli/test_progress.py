import json
import os
import pty
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from gate.actions.actor import Actor
from gate.actions.approve import approve
from gate.actions.erase import erase
from gate.actions.rebuild import Options, rebuild
from gate.decide.approval_request import parse_request
from tests.support.project import field, record


def test_long_actions_report_all_of_their_work(project):
    grams, kilos = (project.register(record(id="long", mass=field("long", unit=u))) for u in ("g", "kg"))
    project.feed(*(grams(id=each, mass=1) for each in range(3)))
    project.feed(*(kilos(id=each, mass=1) for each in range(2)))
    steps, who = [], Actor("Agreed")

    @contextmanager
    def noted(step, total=None):
        amounts = []
        yield amounts.append
        steps.append((step, sum(amounts), total))

    with project.services() as services:
        services.progress_bar, stream = noted, services.stream("s")
        approve(services, 1, parse_request(convert=["mass"]), who)
        rebuild(services, stream, Options(), who)
        erase(services, stream, {"id": {"1"}}, who)
    assert steps == [
        ("Replaying hold 1", 2, 2),
        ("Rebuilding landing.s", 5, 5),
        ("Searching landing.s", 5, 5),
        ("Searching the dead letters", 0, 0),
        ("Searching the raw archive", 2, 2),
        ("Deleting the records", 0, None),
        ("Clearing old files and free pages", 0, None),
    ]


def test_a_log_gets_no_progress_even_if_colours_are_forced(project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    result = project.cli("ingest", "s", project.write("a.jsonl", '{"n": 1}'))
    assert result == (0, "1 landed, 0 dead-lettered, 0 skipped.\n", "")


@pytest.mark.slow
def test_a_terminal_shows_progress_while_stdout_has_json_alone(project):
    file = project.write("[red]a.jsonl", '{"n": 1}')
    command = [sys.executable, "-m", "gate", "ingest", "s", file, "--format", "json"]
    screen, terminal = pty.openpty()
    options = {"cwd": project.folder, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, **options) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # This is how Linux says that the command has closed the terminal.
            while more := os.read(screen, 4096):
                drawn += more
        os.close(screen)
        assert json.load(process.stdout)["landed"] == 1
    assert b"Ingesting [red]a.jsonl" in drawn
    assert b"100%" in drawn

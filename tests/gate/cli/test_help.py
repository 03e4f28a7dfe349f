import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

from gate.cli.help import EXAMPLES
from gate.cli.main import app
from tests.support.in_process import driftgate

COMMANDS = typer.main.get_command(app).commands


def test_the_version_needs_no_command():
    assert driftgate("--version") == (0, f"driftgate {version('driftgate')}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_whole_examples_that_parse(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = driftgate(name, "--help").out
    examples = re.findall(rf"^ driftgate {name}\b(.*)", shown, re.M)
    assert [each.strip() for each in examples] == EXAMPLES[name] != []
    for each in examples:
        assert COMMANDS[name].make_context(name, shlex.split(each)).args == []
    assert "<bool>" not in shown


def test_the_main_help_shows_no_type_beside_a_flag():
    assert re.search(r"--version +Show the version", driftgate("--help").out)


@pytest.mark.parametrize(
    ("name", "usage"), [("ingest", "STREAM FILE..."), ("holds", "[ID]"), ("monitor", "[STREAM]")]
)
def test_the_usage_line(name, usage):
    assert f"Usage: driftgate {name} [OPTIONS] {usage} " in driftgate(name, "--help").out


@pytest.mark.slow
def test_bash_completes_commands_options_and_streams(tmp_path):
    (tmp_path / "driftgate.yml").write_text("streams: {orders: {}, visits: {}}")
    script = """
        eval "$(_DRIFTGATE_COMPLETE=source_bash driftgate)"
        tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _driftgate_completion $1; echo ${COMPREPLY[@]}; }
        tab driftgate reb; tab driftgate approve 3 --con; tab driftgate rebuild o
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path})
    assert output.decode().splitlines() == ["rebuild", "--convert --config", "orders"]

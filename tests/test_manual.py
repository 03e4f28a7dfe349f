"""The manual's commands run, its output is real, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gate.cli.main import app
from gate.config.settings import ConsumerSettings, Settings, StreamSettings

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "schemas/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def steps(page):
    """Each `sh` block, with the `text` block that follows it at once."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(), re.S)


def shell(script, folder, **variables):
    """Run a block, which may write nothing to stderr but a worker's INFO lines."""
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert (done.returncode, re.sub(r"(?m)^\S+ \S+ INFO .*\n", "", done.stderr)) == (0, ""), done.stdout
    return done.stdout


def shows(output, shown):
    """In the manual, `...` stands for any text, and on a line of its own for any lines."""
    lines = (
        "(?s:.*)" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), output) is not None


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    (install, _), (start_broker, _), *found = steps(ROOT / "docs/tutorial.md")
    assert "cp -r docs/examples/tutorial " in install
    assert "python broker.py" in start_broker
    assert len(found) == 6
    shutil.copytree(ROOT / "docs/examples/tutorial", tmp_path, dirs_exist_ok=True)
    with subprocess.Popen(
        [sys.executable, tmp_path / "broker.py"], stdout=subprocess.PIPE, text=True
    ) as broker:
        try:
            address = broker.stdout.readline().strip()
            for script, shown in found:
                output = shell(script, tmp_path, KAFKA=address)
                assert shows(output, shown), output
        finally:
            broker.kill()


@pytest.mark.slow
def test_the_readmes_demo_prints_what_it_shows(tmp_path):
    script, shown = steps(ROOT / "README.md")[0]
    assert [line.split()[:2] for line in script.splitlines()] == [["make", "demo"], ["make", "test"]]
    assert "$(BIN)/driftgate demo\n" in (ROOT / "Makefile").read_text()
    output = shell("driftgate demo", tmp_path)
    # Two streams race for the holds' ids.
    assert shows(*(re.sub(r"(hold|approve|replay) \d", r"\1 N", each) for each in (output, shown))), output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_page_command_and_setting_is_listed():
    readme, commands, config = (
        (ROOT / name).read_text() for name in ("README.md", "docs/commands.md", "docs/config.md")
    )
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
    names = [each.name or each.callback.__name__.replace("_", "-") for each in app.registered_commands]
    assert [name for name in names if f"`{name}" not in commands] == []
    keys = [key for section in (Settings, StreamSettings, ConsumerSettings) for key in section.model_fields]
    assert [key for key in keys if not re.search(rf"`{key}[`.]", config)] == []

"""The image's packages resolve for both of its platforms. Nothing is built."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("machine", "compiled"), [("x86_64", []), ("aarch64", ["faust-streaming", "pgpq"])])
def test_every_package_has_a_wheel_but_those_that_the_image_compiles(machine, compiled):
    dockerfile = (ROOT / "Dockerfile").read_text()
    python, extras = (
        re.search(r"FROM python:([\d.]+)", dockerfile)[1],
        re.search(r'"\.\[(.*)\]"', dockerfile)[1],
    )
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", "pyproject.toml"]
    command += ["--constraint=requirements.lock", *(f"--extra={each}" for each in extras.split(","))]
    command += [f"--python-version={python}", f"--python-platform={machine}-manylinux_2_36"]
    command += ["--only-binary=:all:", *(f"--no-binary={each}" for each in compiled)]
    resolved = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert resolved.returncode == 0, resolved.stderr
    assert "boto3==" in resolved.stdout

"""JSON output is valid UTF-8 JSON, whatever the encoding of stdout."""

import io
import json
import sys
from contextlib import redirect_stdout
from unittest import mock

import pytest

from gate.cli.main import main

TEXT = "é \\é 日本 😀"


def printed(project, encoding, *arguments):
    stdout = io.TextIOWrapper(io.BytesIO(), encoding)
    command = ["driftgate", *arguments, "--format", "json", "--config", str(project.config)]
    with mock.patch.object(sys, "argv", command), redirect_stdout(stdout), pytest.raises(SystemExit):
        main()
    stdout.flush()
    return json.loads(stdout.buffer.getvalue().decode("utf-8"))


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "utf-8"])
def test_text_survives(project, encoding):
    project.feed({"note": TEXT, "é😀": 1})
    assert printed(project, encoding, "query", "SELECT note FROM landing.s") == [{"note": TEXT}]
    events = printed(project, encoding, "log")
    assert "é😀" in json.dumps(events, ensure_ascii=False)

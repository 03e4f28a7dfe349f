"""Runs the `driftgate` command inside the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import NamedTuple
from unittest import mock

import pytest
import typer.main

from gate.cli.main import main

_command_of = cache(typer.main.get_command)  # Building it takes as long as a small command.


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def driftgate(*arguments):
    with (
        mock.patch("typer.main.get_command", _command_of),
        mock.patch.object(sys, "argv", ["driftgate", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Outcome(stop.value.code, out.getvalue(), err.getvalue())

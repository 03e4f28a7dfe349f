"""Starts the campaign's processes by forking one that has imported the gate, which saves seconds."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import ExitStack

_FORKS = multiprocessing.get_context("forkserver")
# A fork imports the campaign's module anew, before its output is redirected. With the disk full it would fail
# there unseen, so all that this module imports is loaded beforehand.
_FORKS.set_forkserver_preload(
    [
        "tests.chaos.checker",
        "tests.chaos.deployment",
        "tests.chaos.faults",
        "tests.chaos.liveness",
        "tests.support.postgres",
        "tests.chaos.victim",
        "gate.worker.app",
        "gate.worker.faust_host",
        "gate.web.server",
        "gate.actions.approve",
        "gate.actions.rebuild",
        "gate.sinks.duckdb.sink",
        "gate.sinks.postgres.sink",
        "gate.sinks.iceberg.sink",
        "pyiceberg.catalog.sql",
        "sqlalchemy.dialects.postgresql",
        "confluent_kafka.schema_registry",
        "pytest",
    ]
)


class Processes(ExitStack):
    """All that they print goes to `log`. Leaving `with` kills those that are left."""

    def __init__(self, folder, environment):
        super().__init__()
        self.trap, self.log, self._pipe = folder / "trap", folder / "log", folder / "pipe"
        self._environment = environment
        self._started = []
        # Through a pipe, so that a process that cannot write files can still say so.
        os.mkfifo(self._pipe)
        self.enter_context(
            subprocess.Popen(["cat", self._pipe], stdout=self.enter_context(self.log.open("wb")))
        )
        self.enter_context(self._pipe.open("wb"))
        self.callback(self._kill_all)

    def start(self, *arguments):
        for ended in [each for each in self._started if not each.is_alive()]:
            self._started.remove(ended)
        process = _FORKS.Process(target=_run, args=(self._pipe, self.trap, self._environment, arguments))
        process.start()
        self._started.append(process)
        return process

    def _kill_all(self):
        for process in self._started:
            process.kill()
            process.join()


def _run(pipe, trap, environment, arguments):
    from tests.chaos import victim

    output = os.open(pipe, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(output, stream)
    sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1)
    os.environ.update(environment)
    victim.run(trap, [str(each) for each in arguments])

"""`driftgate`, with a trap before and after each step of the commit protocol.

The first process to reach the step that the trap file names removes the file, and sends itself the signal.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace

from gate import services
from gate.archive import Archive
from gate.cli.main import main
from gate.ledger import entries
from gate.ledger.database import Ledger
from gate.model.table import CommitConflict
from gate.pipeline import head_start, native_records
from gate.worker.outbox import Outbox

UNFENCED = "CHAOS_WITHOUT_HEAD_CHECK"
trapped_threads = set()


def trapped(function, step, trap):
    def spring(when):
        with suppress(FileNotFoundError):
            named, _, number = trap.read_text().rpartition(" ")
            if named == f"{when} {step}":
                trap.rename(trap.with_name(f"sprung-{os.getpid()}"))
                trapped_threads.add(threading.current_thread())
                signal.raise_signal(int(number))

    def wrapper(*arguments, **options):
        spring("before")
        result = function(*arguments, **options)
        spring("after")
        return result

    return wrapper


def arm(trap):
    open_sink, locked = services.open_sink, Ledger.locked

    def open_trapped_sink(landing):
        sink = open_sink(landing)
        commit = sink.commit

        def unfenced(what):
            """Skips the head check for the frozen commit. Others keep it, since a race could stop them."""
            while threading.current_thread() in trapped_threads:
                with suppress(CommitConflict):  # Another worker has moved the head since this read.
                    return commit(replace(what, expected=sink.read(what.table)))
            return commit(what)

        def unfenced_and_trapped(what):
            """Only a stale commit that just appends rows is sure to repeat some, and only without a split."""
            appends = what.rows and not what.alterations and not what.table.name.startswith("events")
            return (trapped(unfenced, "commit", trap) if appends else commit)(what)

        sink.commit = unfenced_and_trapped if os.environ.get(UNFENCED) else trapped(commit, "commit", trap)
        return sink

    services.open_sink = open_trapped_sink
    Archive.write = trapped(Archive.write, "archive", trap)
    entries.stage = trapped(entries.stage, "stage", trap)
    entries.settle = trapped(entries.settle, "settle", trap)
    Outbox._send = trapped(Outbox._send, "publish", trap)
    # The campaign's batches are small, and should take the ways of large ones.
    head_start.FEWEST_MESSAGES = native_records.FEWEST_PAYLOADS = 2
    # Nothing may rest on the lock, so workers give up on it soon, and race.
    Ledger.locked = lambda self, name, seconds=1: locked(self, name, min(seconds, 1))


def run(trap, arguments):
    arm(trap)
    sys.argv = ["driftgate", *arguments]
    main()

"""Checks that every stream lands again after a fault, and that during one its state says why not.

It reads the ledger with its own SQL, and not through the proxy that the workers use.
"""

import json
import time
from collections import Counter
from contextlib import suppress

import httpx
import sqlalchemy as sa

from tests.chaos.checker import ledger_engine

SECONDS = 60


class Liveness:
    """`found` counts the failed checks. `slowest` is the longest time that streams took to land again."""

    def __init__(self, project, traffic):
        self.found = Counter()
        self.seconds = SECONDS
        self.slowest = 0.0
        self._engine = ledger_engine(project)
        self._traffic = traffic
        self._owed_since = None

    def fault_ended(self):
        self._owed_since = self._owed_since or time.monotonic()
        self._ended_at, self._sent = time.monotonic(), self._traffic.ends()

    def check(self, *, overlap=0):
        """Waits until all that was sent before the last fault ended has been consumed.

        For `overlap` seconds it does not wait, so that faults also strike while others are being mended.
        """
        if self._owed_since is None or time.monotonic() - self._owed_since < overlap:
            return
        if not self._within(self._ended_at, lambda: not self._behind(self._sent)):
            self.found.update(f"{stream} did not land after a fault" for stream in self._behind(self._sent))
        self.slowest, self._owed_since = max(self.slowest, time.monotonic() - self._ended_at), None

    def expect_landing(self, stream):
        sent = self._traffic.ends()
        if not self._within(time.monotonic(), lambda: stream not in self._behind(sent)):
            self.found[f"{stream} was held up by another stream"] += 1

    def expect_failing(self, streams, words):
        """The ledger must have each stream as `failing`, for a reason with one of these words."""
        query = "SELECT stream, reason FROM gate_states WHERE state = 'failing' AND expires_at > :now"

        def unexplained():
            reasons = self._select(query, now=time.time())
            return {*streams} - {name for name, reason in reasons if any(each in reason for each in words)}

        if not self._within(time.monotonic(), lambda: not unexplained()):
            self.found.update(f"the state of {stream} did not say why" for stream in unexplained())

    def expect_unready(self, ports, words):
        """With no ledger to ask, each worker's probe must give a reason with one of these words."""

        def explains(port):
            with suppress(httpx.TransportError):
                response = client.get(f"http://127.0.0.1:{port}/readyz")
                return response.status_code == 503 and any(each in response.text for each in words)
            return False

        with httpx.Client() as client:
            if not self._within(time.monotonic(), lambda: all(map(explains, ports))):
                self.found["a worker's probe did not say why"] += 1

    def _within(self, start, condition):
        while not condition():
            if time.monotonic() - start > self.seconds:
                return False
            time.sleep(0.2)
        return True

    def _behind(self, sent):
        rows = self._select("SELECT name, progress FROM gate_streams")
        positions = {name: json.loads(progress).get("positions", {}) for name, progress in rows}
        return {
            stream
            for (stream, partition), end in sent.items()
            if positions.get(stream, {}).get(str(partition), 0) < end
        }

    def _select(self, query, **values):
        with suppress(sa.exc.OperationalError), self._engine.connect() as connection:
            return connection.execute(sa.text(query), values).all()
        return []

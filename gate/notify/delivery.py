"""Brings one receiver up to date with the settled change log: in order, and at least once."""

import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gate.changelog.events import Event, read_event
from gate.config.settings import Receiver
from gate.ledger import notifications, queries
from gate.ledger.database import Ledger
from gate.ledger.notifications import DeliveryCursor
from gate.ledger.records import Logged
from gate.notify.messages import digest_for, message_for, week_of
from registry import clock

if TYPE_CHECKING:
    from gate.notify.sender import Sender

log = logging.getLogger("driftgate")

# PostgreSQL takes a lock away from a holder that keeps it for long.
_TURN_SECONDS = 20.0


class Delivery:
    def __init__(self, name: str, receiver: Receiver, ledger: Callable[[], Ledger]) -> None:
        self.name = name
        self._receiver = receiver
        self._ledger = ledger

    @cached_property
    def sender(self) -> "Sender":
        from gate.notify.sender import Sender  # Apprise is slow to import, and most runs send nothing.

        return Sender(self.name, self._receiver)

    def deliver(self, now: float, wait_seconds: float = 0) -> int:
        """All that is due, unless another process is at it. Returns how many messages went out."""
        count, week = 0, week_of(now)
        while self._is_due(week):
            with self._ledger().locked(f"notify {self.name}", wait_seconds) as held:
                if not held:
                    break
                count += self._send_events() + self._send_digest(week)
        return count

    def _is_due(self, week: int) -> bool:
        with self._ledger().reading() as connection:
            receipts, ends = notifications.read(connection)[self.name], notifications.log_ends(connection)
        return receipts.week < week or notifications.behind(ends, receipts.sent) > 0

    def _send_events(self) -> int:
        receipts, count, deadline = self._receipts(), 0, clock.monotonic() + _TURN_SECONDS
        sent = dict(receipts.sent)
        for stream, logged in self._log(sent):
            sent[stream] = logged.number
            if (event := _read(stream, logged)) and (message := message_for(self._receiver, event)):
                self.sender.send(message)
                self._record(replace(receipts, sent=sent))
                count += 1
            if clock.monotonic() > deadline:
                break
        self._record(replace(receipts, sent=sent))
        return count

    def _send_digest(self, week: int) -> int:
        receipts = self._receipts()
        if receipts.week >= week:
            return 0
        entries = self._log(receipts.digested)
        if message := digest_for(self._receiver, filter(None, starmap(_read, entries))):
            self.sender.send(message)
        digested = receipts.digested | {stream: logged.number for stream, logged in entries}
        self._record(replace(receipts, digested=digested, week=week))
        return int(message is not None)

    def _log(self, after: Mapping[str, int]) -> list[tuple[str, Logged]]:
        with self._ledger().reading() as connection:
            return list(queries.log(connection, after=after))

    def _receipts(self) -> DeliveryCursor:
        with self._ledger().reading() as connection:
            return notifications.read(connection)[self.name]

    def _record(self, receipts: DeliveryCursor) -> None:
        with self._ledger().writing() as connection:
            notifications.write(connection, self.name, receipts)


def _read(stream: str, logged: Logged) -> Event | None:
    """A damaged entry is passed over, or no later page would ever go out."""
    if (event := read_event(logged.body)) is None:
        log.warning(
            "Entry %d of the log of %s is damaged. Run `driftgate log --verify`.", logged.number, stream
        )
    return event

"""Sends one receiver the settled events that it has not had yet: in order, and at least once."""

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
from gate.ledger.records import LoggedEvent
from gate.notify.messages import digest_for, message_for, week_of
from registry import clock
from registry.timeouts import CALL_SECONDS

if TYPE_CHECKING:
    from gate.notify.sender import Sender

log = logging.getLogger("driftgate")

# PostgreSQL takes a lock away from a holder that keeps it for long.
_LOCKED_SECONDS = 20.0


class Delivery:
    def __init__(
        self, name: str, receiver: Receiver, ledger: Callable[[], Ledger], call_seconds: float = CALL_SECONDS
    ) -> None:
        self.name = name
        self._receiver = receiver
        self._ledger = ledger
        self._call_seconds = call_seconds

    @cached_property
    def sender(self) -> "Sender":
        from gate.notify.sender import Sender  # Apprise is slow to import, and most runs send nothing.

        return Sender(self.name, self._receiver, self._call_seconds)

    def deliver(self, wait_seconds: float = 0) -> int:
        """Send all that is due, unless another process is sending, and return the number of notifications."""
        count, week = 0, week_of(clock.time())
        while self._is_due(week):
            with self._ledger().locked(f"notify {self.name}", wait_seconds) as held:
                if not held:
                    break
                count += self._send_events() + self._send_digest(week)
        return count

    def _is_due(self, week: int) -> bool:
        with self._ledger().reading() as connection:
            cursor, ends = notifications.read(connection)[self.name], notifications.log_ends(connection)
        return cursor.week < week or notifications.behind(ends, cursor.sent) > 0

    def _send_events(self) -> int:
        cursor, count, deadline = self._cursor(), 0, clock.monotonic() + _LOCKED_SECONDS
        sent = dict(cursor.sent)
        for stream, logged in self._log(sent):
            sent[stream] = logged.number
            if (event := _read(stream, logged)) and (message := message_for(self._receiver, event)):
                self.sender.send_or_report(message, f"event {event.id}")
                self._save(replace(cursor, sent=sent))
                count += 1
            if clock.monotonic() > deadline:
                break
        self._save(replace(cursor, sent=sent))
        return count

    def _send_digest(self, week: int) -> int:
        cursor = self._cursor()
        if cursor.week >= week:
            return 0
        entries = self._log(cursor.digested)
        if message := digest_for(self._receiver, filter(None, starmap(_read, entries))):
            self.sender.send_or_report(message, "the weekly digest")
        digested = cursor.digested | {stream: logged.number for stream, logged in entries}
        self._save(replace(cursor, digested=digested, week=week))
        return int(message is not None)

    def _log(self, after: Mapping[str, int]) -> list[tuple[str, LoggedEvent]]:
        with self._ledger().reading() as connection:
            return list(queries.log(connection, after=after))

    def _cursor(self) -> DeliveryCursor:
        with self._ledger().reading() as connection:
            return notifications.read(connection)[self.name]

    def _save(self, cursor: DeliveryCursor) -> None:
        with self._ledger().writing() as connection:
            notifications.write(connection, self.name, cursor)


def _read(stream: str, logged: LoggedEvent) -> Event | None:
    """Parse a logged event. A damaged event is skipped with a warning, or it would block all later ones."""
    if (event := read_event(logged.body)) is None:
        log.warning(
            "Entry %d of the log of %s is damaged. Run `driftgate log --verify`.", logged.number, stream
        )
    return event

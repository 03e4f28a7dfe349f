"""A stream's maintenance and the refresh of its current table, which one worker at a time does."""

import logging
from collections.abc import Callable
from functools import partial

from gate.actions.archive_maintenance import maintain_archive
from gate.actions.retention import expire
from gate.config.streams import Stream
from gate.runtime.jobs import renew_deadline
from gate.services import Services
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")


def maintain(services: Services, stream: Stream, *, sweep: bool) -> None:
    """Maintain the archive and the table of a stream and of its event types. A failure stops no other."""
    for each in services.with_types(stream):
        steps: list[Callable[[], object]] = [
            partial(maintain_archive, services, each, sweep=sweep),
            *[partial(expire, services, each)] * sweep,
            partial(services.sink.maintain, each.table),
        ]
        with services.ledger.locked(f"upkeep {each.name}", 0) as held:
            renew_deadline()
            for step in steps if held else ():
                try:
                    step()
                except DriftgateError as error:
                    log.warning("%s: %s", each.name, error, extra={"stream": each.name})


def refresh_current(services: Services, stream: Stream, *, is_last: bool) -> None:
    """Refresh current tables, unless another worker is at it. The last refresh of a run leaves nothing."""
    for each in (each for each in services.with_types(stream) if each.rules.current):
        with services.ledger.locked(f"current {each.name}", 0) as held:
            renew_deadline()
            if held or is_last:
                services.sink.refresh_current(each.table)

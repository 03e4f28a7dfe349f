"""A stream's maintenance and the refresh of its current table, which one worker at a time does."""

import logging
from collections.abc import Callable
from functools import partial

from gate.actions.archive_maintenance import maintain_archive
from gate.config.streams import Stream
from gate.services import Services
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")


def maintain(services: Services, stream: Stream, *, sweep: bool) -> None:
    """Maintain the stream's archive and its table. If one fails, the other is still done."""
    steps: list[Callable[[], None]] = [
        partial(maintain_archive, services, stream, sweep=sweep),
        partial(services.sink.maintain, stream.table),
    ]
    with services.ledger.locked(f"upkeep {stream.name}", 0) as held:
        for step in steps if held else ():
            try:
                step()
            except DriftgateError as error:
                log.warning("%s: %s", stream.name, error, extra={"stream": stream.name})


def refresh_current(services: Services, stream: Stream, *, is_last: bool) -> None:
    """Refresh a current table, unless another worker is at it. The last refresh of a run leaves nothing."""
    with services.ledger.locked(f"current {stream.name}", 0) as held:
        if held or is_last:
            services.sink.refresh_current(stream.table)

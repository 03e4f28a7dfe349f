"""What people have decided about a hold, so that nobody acts on a page that is out of date."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from gate.changelog.events import Event, EventKind, read_event
from gate.ledger import listings
from gate.services import Services
from registry.errors import InputError


class OutOfDate(InputError):
    """Nothing was done, because the hold is not as its person saw it. `missed` are the decisions since."""

    def __init__(self, message: str, missed: Sequence[Event] = ()) -> None:
        super().__init__(message)
        self.missed = missed


def decisions(services: Services, holds: Collection[int]) -> defaultdict[int, list[Event]]:
    """Return the events in which a person acted on each of these holds, oldest first."""
    bodies: list[str] = services.read_ledger(lambda connection: listings.decisions(connection, holds), [])
    found = defaultdict(list)
    for event in filter(None, map(read_event, bodies)):
        found[event.hold or 0].append(event)
    return found


def closing(made: Sequence[Event]) -> Event | None:
    """Return the decision that closed a hold. The replay that follows an approval is part of it."""
    is_approval = [each.event for each in made[-2:]] == [EventKind.APPROVED, EventKind.REPLAYED]
    return made[-2 if is_approval else -1] if made else None


def require_unchanged(services: Services, hold: int, seen: int | None) -> None:
    """Raise `OutOfDate` if the hold has had more than the `seen` number of decisions, where one is given."""
    if seen is not None and len(made := decisions(services, [hold])[hold]) != seen:
        message = f"Nothing was done, because hold {hold} was decided on after you opened it."
        raise OutOfDate(message, made[seen:])

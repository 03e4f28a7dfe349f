"""Reads what every page needs from the ledger, and keeps it between requests."""

from gate.config.streams import Stream, streams_named
from gate.decide.state import StreamState
from gate.ledger import listings, queries, states
from gate.ledger.records import LedgerSnapshot
from gate.model.rules import Rules
from gate.services import Services


class Cached:
    """The streams, rules and states in the ledger. Each is decoded again only when it has changed."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._streams: tuple[object, list[Stream]] = None, []
        self._rules: dict[str, tuple[str, Rules]] = {}
        self._snapshots: dict[str, LedgerSnapshot] = {}

    def streams(self) -> list[Stream]:
        config, known = self._services.config, self._services.read_ledger(states.known_streams, set[str]())
        if (cached := self._streams)[0] != (config, known):
            named = {name for name, each in config.streams.items() if not each.is_pattern}
            self._streams = cached = (config, known), streams_named(config, known - named)
        return cached[1]

    def rules(self, streams: list[Stream]) -> dict[str, Rules]:
        """Return each stream's rules as the ledger has them, or else as the config does."""
        last = self._rules
        self._rules = found = self._services.read_ledger(lambda c: listings.rules(c, last), last)
        return {each.name: found[each.name][1] if each.name in found else each.rules for each in streams}

    def state(self, stream: Stream) -> StreamState:
        name, last = stream.name, self._snapshots.get(stream.name)
        found = self._services.read_ledger(lambda c: queries.snapshot(c, name, last), LedgerSnapshot())
        self._snapshots[name] = found
        return found.state or StreamState(stream.rules)

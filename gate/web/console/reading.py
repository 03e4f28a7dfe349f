"""Follows what is applied, since the config that the server started with may be weeks old."""

from copy import copy

from gate.actions.status import known_streams
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.ledger import configs, listings, queries, states
from gate.ledger.records import LedgerSnapshot
from gate.model.rules import Rules
from gate.services import Services


class Applied:
    """The streams, rules and states in the ledger. Each is decoded again only when it has changed."""

    def __init__(self, services: Services) -> None:
        self._started_with = services
        self._current = 0.0, services
        self._streams: tuple[object, list[Stream]] = None, []
        self._rules: dict[str, tuple[str, Rules]] = {}
        self._snapshots: dict[str, LedgerSnapshot] = {}

    def services(self) -> Services:
        """Return the server's connections, with the streams and policies that were applied last."""
        own = self._started_with
        if (revision := own.read_ledger(configs.revision, 0.0)) != self._current[0]:
            followed = copy(own)
            followed.config = own.read_ledger(
                lambda connection: configs.updated(connection, own.config, own.configured_at), own.config
            )
            self._current = revision, followed
        return self._current[1]

    def streams(self, services: Services) -> list[Stream]:
        inputs = services, services.read_ledger(states.known_streams, set[str]())
        if (cached := self._streams)[0] != inputs:
            self._streams = cached = inputs, known_streams(services)
        return cached[1]

    def rules(self, streams: list[Stream]) -> dict[str, Rules]:
        """Return each stream's rules as the ledger has them, or else as the config does."""
        last = self._rules
        self._rules = found = self._started_with.read_ledger(lambda c: listings.rules(c, last), last)
        return {each.name: found[each.name][1] if each.name in found else each.rules for each in streams}

    def state(self, stream: Stream) -> StreamState:
        name, last = stream.name, self._snapshots.get(stream.name)
        found = self._started_with.read_ledger(lambda c: queries.snapshot(c, name, last), LedgerSnapshot())
        self._snapshots[name] = found
        return found.state or StreamState(stream.rules)

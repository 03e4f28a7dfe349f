"""Follows what is applied, since the config that the server started with may be weeks old."""

from contextlib import suppress

from gate.config.load import Config
from gate.config.settings import StreamSettings
from gate.ledger import configs
from gate.ledger.database import Connection
from gate.services import Services
from registry.errors import DriftgateError
from registry.files import split_message


class AppliedConfig:
    """Keeps the streams and policies in `services.config` as they were last applied."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._started_with = services.config
        self._current = 0.0, services.config

    def services(self) -> Services:
        """Return the services, with their config brought up to date."""
        self._current = current = self._services.read_ledger(self._read, self._current)
        self._services.config = current[1]
        return self._services

    def follow(self) -> None:
        """Bring the config up to date, or leave it as it is if the ledger does not answer."""
        with suppress(DriftgateError):
            self.services()

    def _read(self, connection: Connection) -> tuple[float, Config]:
        if (revision := configs.revision(connection)) == (current := self._current)[0]:
            return current
        own = self._started_with
        config = configs.updated(connection, own, self._services.configured_at)
        streams = {
            name: each if each is own.streams.get(name) else _on_this_host(each)
            for name, each in config.streams.items()
        }
        return revision, config.model_copy(update={"streams": streams})


def _on_this_host(settings: StreamSettings) -> StreamSettings:
    """Leave out a contract's file that only the applying host has. The ledger's copy then stays in force."""
    is_elsewhere = isinstance(settings.contract, str) and not split_message(settings.contract)[0].exists()
    types = {"types": {name: _on_this_host(each) for name, each in settings.types.items()}}
    return settings.model_copy(
        update=(types if settings.types else {}) | ({"contract": None} if is_elsewhere else {})
    )

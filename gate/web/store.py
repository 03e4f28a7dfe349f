"""Opens the registry as the config describes it, for the server and for `register` alike."""

from gate.config import Config
from registry.store import Registry


def open_registry(config: Config) -> Registry:
    return Registry.open(config.registry.store)

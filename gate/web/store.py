"""Opens the registry as the config describes it, for the server and for `register` alike."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gate.config.load import Config
from registry.store import Registry


@contextmanager
def open_registry(config: Config) -> Iterator[Registry]:
    with ExitStack() as stack:
        veto = None
        if config.registry.enforce_on_register:
            from gate.actions.enforce import consumer_veto
            from gate.services import Services

            veto = consumer_veto(stack.enter_context(Services(config)))
        yield stack.enter_context(
            Registry.open(config.registry.store, veto, call_seconds=config.timeouts.call_seconds)
        )

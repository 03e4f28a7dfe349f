"""Opens the registry as the config describes it, for the server and for `register` alike."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gate.config.load import Config
from registry.model.schema import Schema
from registry.store import Registry
from registry.store.registry import Veto


@contextmanager
def open_registry(config: Config) -> Iterator[Registry]:
    with ExitStack() as stack:
        veto = stack.enter_context(_veto(config)) if config.registry.enforce_on_register else None
        yield stack.enter_context(
            Registry.open(config.registry.store, veto, call_seconds=config.timeouts.call_seconds)
        )


@contextmanager
def _veto(config: Config) -> Iterator[Veto]:
    from gate.actions.enforce import consumer_veto
    from gate.services import Services
    from gate.web.applied import AppliedConfig

    with Services(config) as services:
        applied, veto = AppliedConfig(services), consumer_veto(services)

        def by_applied_config(subject: str, schema: Schema) -> str | None:
            applied.follow()
            return veto(subject, schema)

        yield by_applied_config

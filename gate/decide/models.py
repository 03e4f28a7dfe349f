"""Keeps the consumers that came from dbt while a config is applied without the manifest."""

from msgspec.structs import replace

from gate.decide.state import StreamState
from gate.model.rules import Rules


def with_stored_models(rules: Rules, state: StreamState | None) -> Rules:
    """Return the config's rules with the stream's stored dbt models. A consumer in the config wins."""
    if state is None or not rules.consumers_from or rules.has_models:
        return rules
    names = {each.name for each in rules.consumers}
    models = (each for each in state.rules.consumers if each.dbt and each.name not in names)
    return replace(rules, consumers=(*rules.consumers, *models), has_models=state.rules.has_models)

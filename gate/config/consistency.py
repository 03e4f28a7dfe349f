"""Checks that the config's settings agree with one another. For example, no two streams may share a table."""

from collections.abc import Iterator

from gate.config.errors import ConfigError, Keys, PolicyError, unknown_key
from gate.config.event_types import check_split, type_settings
from gate.config.locations import POSTGRES
from gate.config.protect import check_protect
from gate.config.settings import (
    RegistrySettings,
    Settings,
    StreamSettings,
)
from gate.model.event_types import SEPARATOR, suffix_of, type_stream_name
from gate.model.names import view_name
from registry.drift.policies import build_policies
from registry.errors import InputError
from registry.wording import suggestion_or_list


def check_consistency(config: Settings) -> None:
    _check_locations(config)
    _check_splits(config)
    _check_policies(config)
    _check_streams(config)


def _check_locations(config: Settings) -> None:
    for keys, url in ((("ledger",), config.ledger), (("registry", "store"), config.registry.store)):
        if not url.startswith(("sqlite:///", *POSTGRES)):
            raise ConfigError(keys, "expected sqlite:///FILE or postgresql://HOST/DATABASE.")
    for key in config.registry.model_extra or {}:
        if config.registry.url is None:
            raise unknown_key(("registry", key), RegistrySettings.model_fields)


def with_types(config: Settings) -> Iterator[tuple[str, Keys, StreamSettings]]:
    """Yield the name, the keys and the settings in force of each stream, and of each type that it lists."""
    for name, stream in config.streams.items():
        yield name, ("streams", name), stream
        for listed, suffix in zip(stream.types, map(suffix_of, stream.types), strict=True):
            yield (
                type_stream_name(name, suffix),
                ("streams", name, "types", listed),
                type_settings(stream, suffix),
            )


def _check_splits(config: Settings) -> None:
    for name, stream in config.streams.items():
        check_split(stream, ("streams", name))
        prefixes = tuple(f"{each}{SEPARATOR}".lower() for each in (name, _table(config, name, stream)))
        for other, its in config.streams.items() if stream.split_by else ():
            if other.lower().startswith(prefixes[0]) or _table(config, other, its).startswith(prefixes[1]):
                problem = f"its name or its table could be that of an event type of `{name}`. Rename it."
                raise ConfigError(("streams", other), problem)


def _table(config: Settings, name: str, stream: StreamSettings) -> str:
    return (stream.table or name).lower().removeprefix(f"{config.names.landing.lower()}.")


def _check_policies(config: Settings) -> None:
    try:
        policies = build_policies(config.policies)
    except InputError as error:
        raise PolicyError(("policies",), str(error)) from None
    for _, within, stream in with_types(config):
        used: dict[Keys, str] = {(): stream.policy}
        used |= {("consumers", who): each.policy for who, each in stream.consumers.items()}
        for keys, policy in used.items():
            if policy not in policies:
                advice = suggestion_or_list(policy, policies, "Known")
                raise PolicyError((*within, *keys, "policy"), f"no policy `{policy}`.{advice}")


def _check_streams(config: Settings) -> None:
    owners: dict[tuple[str, str], str] = {}
    for name, keys, stream in with_types(config):
        if stream.is_pattern and stream.table:
            raise ConfigError((*keys, "table"), "each topic that a pattern matches gets its own table.")
        check_protect(stream, keys)
        if (old := stream.renamed_from) and (stream.is_pattern or old in config.streams):
            problem = (
                "a pattern's streams are named after their topics."
                if stream.is_pattern
                else f"the config still has `{old}`. Remove that stream."
            )
            raise ConfigError((*keys, "renamed_from"), problem)
        if old and (owner := owners.setdefault(("renamed_from", old), name)) != name:
            raise ConfigError((*keys, "renamed_from"), f"stream `{owner}` is renamed from `{old}` already.")
        for each in stream.types if stream.split_by else ():
            own = type_settings(stream, suffix_of(each)).model_copy(update={"split_by": stream.split_by})
            check_protect(own, (*keys, "types", each))
        if stream.current and not stream.managed:
            raise ConfigError((*keys, "current"), "the gate keeps no current table if `managed` is false.")
        if stream.current_table and config.names.current.lower() == config.names.landing.lower():
            raise ConfigError(("names", "current"), "it must differ from `names.landing`.")
        topic = [("topic", stream.topic or name)] if name in config.streams else []
        for key, value in (*topic, ("table", _table(config, name, stream))):
            if (owner := owners.setdefault((key, value), name)) != name:
                problem = f"stream `{owner}` already has `{value}`. Give each stream its own {key}."
                raise ConfigError((*keys, key), problem)
        for table in (name.lower(), f"_deletes_{name.lower()}") if stream.current_table else ():
            if (owner := owners.setdefault(("current", table), name)) != name:
                problem = f"stream `{owner}` already has the current table `{table}`. Rename one of them."
                raise ConfigError(keys, problem)
        for consumer in stream.consumers:
            view, whose = view_name(consumer, name), f"consumer `{consumer}` of `{name}`"
            if (owner := owners.setdefault(("view", view), whose)) != whose:
                problem = f"{owner} already has the view `{view}`. Rename one of them."
                raise ConfigError((*keys, "consumers", consumer), problem)

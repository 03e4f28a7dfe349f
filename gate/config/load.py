"""Reads and validates `driftgate.yml`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

from gate.config.bare import read_bare_files
from gate.config.errors import ConfigError, Keys, PolicyError, UnknownKeyError, unknown_key, validated
from gate.config.event_types import check_split, merged, type_settings
from gate.config.locations import POSTGRES, absolute_path, absolute_url
from gate.config.protect import check_protect
from gate.config.settings import (
    BareFormat,
    ConsumersFrom,
    RegistrySettings,
    Settings,
    StreamSettings,
    WatchedTable,
)
from gate.model.event_types import SEPARATOR, suffix_of, type_stream_name
from gate.model.names import view_name
from registry.documents import MissingFileError, read_document
from registry.drift.policies import build_policies
from registry.errors import InputError
from registry.formats.values import Spelled
from registry.wording import suggestion_or_list

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_WithContract = TypeVar("_WithContract", StreamSettings, WatchedTable)


class Config(Settings):
    """Validated settings, with absolute paths.

    The addresses of warehouses stay as they were written: `gate.sinks.open` checks and resolves them.
    """

    _folder: Path = Path()
    _file: Path | None = None

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def file(self) -> Path | None:
        return self._file


def load_config(path: str | Path, *, optional: bool = False) -> Config:
    """Read and validate a config file. With `optional`, a missing file gives a config with no streams."""
    path = Path(path)
    document = read_config(path, optional=optional)
    with errors_in(path):
        config = parse_config(document, path.resolve().parent)
        read_bare_files(config.streams)
    config._file = path
    return config


@contextmanager
def errors_in(file: Path | None) -> Iterator[None]:
    """Put the config file's name, if there is one, in front of the block's error messages."""
    try:
        yield
    except InputError as error:
        if file is None:
            raise
        raise InputError(f"{file}: {error}") from error


def read_config(path: Path, *, optional: bool = False) -> Any:
    try:
        return read_document(path)
    except MissingFileError:
        if optional:
            return {"streams": {}}
        advice = "Name the config with --config, or run `driftgate init`."
        raise MissingFileError(f"{path} does not exist. {advice}") from None


def parse_config(document: Any, folder: Path) -> Config:
    return _validated(_prepared(document, keep_unset=False), folder)


def parse_without_secrets(document: Any, folder: Path) -> Config:
    """Parse a config for offline checks. An unset `${NAME}` stays as text, or gives way to the default."""
    document = _prepared(document, keep_unset=True)
    left_out: set[Keys] = set()
    while True:
        try:
            return _validated(document, folder)
        except UnknownKeyError:
            raise
        except ConfigError as error:
            # If a dropped key turns out to be required, drop its whole section.
            missed = error.keys in left_out and _value_at(document, error.keys) is None
            keys = error.keys[:-1] if missed else error.keys
            if not keys or not (missed or has_variable(_value_at(document, keys))):
                raise
            document = _without(document, keys)
            left_out.add(keys)


def has_variable(value: Any) -> bool:
    return isinstance(value, str) and _VARIABLE.search(value) is not None


def _validated(document: dict[str, Any], folder: Path) -> Config:
    config = validated(Config, document)
    _check_locations(config)
    _check_splits(config)
    _check_policies(config)
    _check_streams(config)
    return _anchored(config, folder)


def _expand(node: Any, keys: Keys, keep_unset: bool) -> Any:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ and not keep_unset:
            raise ConfigError(keys, f"the environment variable {match[1]} is not set.")
        return os.environ.get(match[1], match[0])

    if isinstance(node, dict):
        return {key: _expand(value, (*keys, key), keep_unset) for key, value in node.items()}
    if isinstance(node, list):
        return [_expand(item, (*keys, at), keep_unset) for at, item in enumerate(node)]
    if isinstance(node, Spelled):
        return node.text  # Keep a number's spelling. A numeric setting parses the text.
    return _VARIABLE.sub(variable, node) if isinstance(node, str) else node


def _value_at(node: Any, keys: Keys) -> Any:
    try:
        return reduce(getitem, keys, node)
    except (LookupError, TypeError):
        return None


def _without(node: Any, keys: Keys) -> Any:
    """Return a copy without the value at `keys`. Streams share values from `defaults`, so none is edited."""
    node = node.copy()
    if len(keys) == 1:
        del node[keys[0]]
    else:
        node[keys[0]] = _without(node[keys[0]], keys[1:])
    return node


def _prepared(written: Any, *, keep_unset: bool) -> dict[str, Any]:
    """Expand the variables, and start every stream from `defaults`. An empty section counts as absent."""
    if not isinstance(written, dict):
        raise ConfigError((), "expected settings such as `streams:` at the top level.")
    sections, known = _expand(written, (), keep_unset), Settings.model_fields
    document = {key: value for key, value in sections.items() if value is not None or key not in known}
    streams, defaults = document.get("streams"), document.get("defaults", {})
    if isinstance(streams, dict) and isinstance(defaults, dict):
        document["streams"] = {name: merged(defaults, stream) for name, stream in streams.items()}
    return document


def _check_locations(config: Config) -> None:
    for keys, url in ((("ledger",), config.ledger), (("registry", "store"), config.registry.store)):
        if not url.startswith(("sqlite:///", *POSTGRES)):
            raise ConfigError(keys, "expected sqlite:///FILE or postgresql://HOST/DATABASE.")
    for key in config.registry.model_extra or {}:
        if config.registry.url is None:
            raise unknown_key(("registry", key), RegistrySettings.model_fields)


def with_types(config: Config) -> Iterator[tuple[str, Keys, StreamSettings]]:
    """Yield the name, the keys and the settings in force of each stream, and of each type that it lists."""
    for name, stream in config.streams.items():
        yield name, ("streams", name), stream
        for listed, suffix in zip(stream.types, map(suffix_of, stream.types), strict=True):
            yield (
                type_stream_name(name, suffix),
                ("streams", name, "types", listed),
                type_settings(stream, suffix),
            )


def _check_splits(config: Config) -> None:
    for name, stream in config.streams.items():
        check_split(stream, ("streams", name))
        prefixes = tuple(f"{each}{SEPARATOR}".lower() for each in (name, _table(config, name, stream)))
        for other, its in config.streams.items() if stream.split_by else ():
            if other.lower().startswith(prefixes[0]) or _table(config, other, its).startswith(prefixes[1]):
                problem = f"its name or its table could be that of an event type of `{name}`. Rename it."
                raise ConfigError(("streams", other), problem)


def _table(config: Config, name: str, stream: StreamSettings) -> str:
    return (stream.table or name).lower().removeprefix(f"{config.names.landing.lower()}.")


def _check_policies(config: Config) -> None:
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


def _check_streams(config: Config) -> None:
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


def _anchored(config: Config, folder: Path) -> Config:
    """Return the config with its paths made absolute. Each backend does so for its own addresses."""

    def anchored(section: _WithContract) -> _WithContract:
        if isinstance(section, StreamSettings) and section.types:
            types = {name: anchored(each) for name, each in section.types.items()}
            section = section.model_copy(update={"types": types})
        if isinstance(section, StreamSettings) and isinstance(bare := section.format, BareFormat):
            bare = bare.model_copy(update={"bare": absolute_path(bare.bare, folder)})
            section = section.model_copy(update={"format": bare})
        if not isinstance(section.contract, str):
            return section
        return section.model_copy(update={"contract": absolute_path(section.contract, folder)})

    tls = {key: absolute_path(path, folder) for key, path in config.server if key.startswith("tls_") and path}
    store = absolute_url(config.registry.store, folder)
    config._folder = folder
    return config.model_copy(
        update={
            "registry": config.registry.model_copy(update={"store": store}),
            "server": config.server.model_copy(update=tls),
            "consumers_from": (source := config.consumers_from)
            and ConsumersFrom(dbt=absolute_path(source.dbt, folder)),
            "ledger": absolute_url(config.ledger, folder),
            "live": config.live.model_copy(update={"tables": list(map(anchored, config.live.tables))}),
            "raw": config.raw and absolute_path(config.raw, folder),
            "streams": {name: anchored(settings) for name, settings in config.streams.items()},
        }
    )

"""Reads `driftgate.yml`, and says what is wrong with it."""

import os
import re
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.config.errors import ConfigError, Keys, PolicyError, UnknownKeyError, explain, unknown_key
from gate.config.settings import IcebergLanding, RegistrySettings, Settings, StreamSettings, WatchedTable
from gate.config.urls import DUCKDB, POSTGRES
from gate.model.names import view_name
from registry.documents import MissingFileError, read_document
from registry.drift.policies import build_policies
from registry.errors import InputError
from registry.formats.values import Spelled
from registry.wording import suggestion_or_list

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FILE_URL = re.compile(r"(sqlite|duckdb):///(?!/)(.+)")


class Config(Settings):
    """Valid settings, in which every file's location is absolute."""


def load_config(path: str | Path, *, optional: bool = False) -> Config:
    """With `optional`, a missing file stands for one with no streams."""
    path = Path(path)
    document = read_config(path, optional=optional)
    try:
        return parse_config(document, path.resolve().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_config(path: Path, *, optional: bool = False) -> Any:
    try:
        return read_document(path)
    except MissingFileError:
        if optional:
            return {"streams": {}}
        advice = "Name the config with --config, or run `driftgate init`."
        raise MissingFileError(f"{path} does not exist. {advice}") from None


def parse_config(document: Any, folder: Path) -> Config:
    return _validated(_with_defaults(_expand(_top_level(document), (), keep_unset=False)), folder)


def parse_without_secrets(document: Any, folder: Path) -> Config:
    """For checks that connect to nothing. An unset `${NAME}` stays as text, or gives way to the default."""
    document = _with_defaults(_expand(_top_level(document), (), keep_unset=True))
    left_out: set[Keys] = set()
    while True:
        try:
            return _validated(document, folder)
        except UnknownKeyError:
            raise
        except ConfigError as error:
            # A section cannot do without a required key, so it follows the key.
            missed = error.keys in left_out and _value_at(document, error.keys) is None
            keys = error.keys[:-1] if missed else error.keys
            if not keys or not (missed or has_variable(_value_at(document, keys))):
                raise
            document = _without(document, keys)
            left_out.add(keys)


def has_variable(value: Any) -> bool:
    return isinstance(value, str) and _VARIABLE.search(value) is not None


def _top_level(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise ConfigError((), "expected settings such as `streams:` at the top level.")
    return document


def _validated(document: dict[str, Any], folder: Path) -> Config:
    try:
        config = Config.model_validate(document)
    except ValidationError as error:
        # Not chained: pydantic's own text quotes the input, which may be a secret.
        raise explain(error, Settings) from None
    _check_locations(config)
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
        return node.text  # A setting that wants a number reads it from this.
    return _VARIABLE.sub(variable, node) if isinstance(node, str) else node


def _value_at(node: Any, keys: Keys) -> Any:
    try:
        return reduce(getitem, keys, node)
    except (LookupError, TypeError):
        return None


def _without(node: Any, keys: Keys) -> Any:
    """A copy, since streams share what they took from `defaults`."""
    node = node.copy()
    if len(keys) == 1:
        del node[keys[0]]
    else:
        node[keys[0]] = _without(node[keys[0]], keys[1:])
    return node


def _with_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """Start every stream from `defaults`. A section with nothing under it counts as absent."""
    known = Settings.model_fields
    document = {key: value for key, value in document.items() if value is not None or key not in known}
    streams, defaults = document.get("streams"), document.get("defaults", {})
    if isinstance(streams, dict) and isinstance(defaults, dict):
        document["streams"] = {name: _merge(defaults, stream) for name, stream in streams.items()}
    return document


def _merge(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: _merge(base.get(key), value) for key, value in override.items()}
    return base if override is None and isinstance(base, dict) else override


def _check_locations(config: Config) -> None:
    for keys, url in ((("ledger",), config.ledger), (("registry", "store"), config.registry.store)):
        if not url.startswith(("sqlite:///", *POSTGRES)):
            raise ConfigError(keys, "expected sqlite:///FILE or postgresql://HOST/DATABASE.")
    if isinstance(config.landing, str) and not config.landing.startswith((DUCKDB, *POSTGRES)):
        raise ConfigError(
            ("landing",), "expected duckdb:///FILE, postgresql://HOST/DATABASE or {iceberg: {...}}."
        )
    for key in config.registry.model_extra or {}:
        if config.registry.url is None:
            raise unknown_key(("registry", key), RegistrySettings.model_fields)


def _check_policies(config: Config) -> None:
    try:
        policies = build_policies(config.policies)
    except InputError as error:
        raise PolicyError(("policies",), str(error)) from None
    for name, stream in config.streams.items():
        used: dict[Keys, str] = {(): stream.policy}
        used |= {("consumers", who): each.policy for who, each in stream.consumers.items()}
        for keys, policy in used.items():
            if policy not in policies:
                raise PolicyError(
                    ("streams", name, *keys, "policy"),
                    f"no policy `{policy}`.{suggestion_or_list(policy, policies, 'Known')}",
                )


def _check_streams(config: Config) -> None:
    owners: dict[tuple[str, str], str] = {}
    for name, stream in config.streams.items():
        if stream.is_pattern and stream.table:
            raise ConfigError(
                ("streams", name, "table"), "each topic that a pattern matches gets its own table."
            )
        table = (stream.table or name).lower().removeprefix(f"{config.names.landing.lower()}.")
        for key, value in (("topic", stream.topic or name), ("table", table)):
            if (owner := owners.setdefault((key, value), name)) != name:
                raise ConfigError(
                    ("streams", name, key),
                    f"stream `{owner}` already has `{value}`. Give each stream its own {key}.",
                )
        for consumer in stream.consumers:
            view, whose = view_name(consumer, name), f"consumer `{consumer}` of `{name}`"
            if (owner := owners.setdefault(("view", view), whose)) != whose:
                raise ConfigError(
                    ("streams", name, "consumers", consumer),
                    f"{owner} already has the view `{view}`. Rename one of them.",
                )


def _anchored(config: Config, folder: Path) -> Config:
    def file(location: str) -> str:
        # `Path.expanduser` raises for a name like `~old`, which is no user's.
        return location if "://" in location else str(folder / os.path.expanduser(location))  # noqa: PTH111

    def url(location: str) -> str:
        relative = _FILE_URL.fullmatch(location)
        return f"{relative[1]}:///{folder / relative[2]}" if relative else location

    def stream(settings: StreamSettings) -> StreamSettings:
        contract = settings.contract
        return (
            settings.model_copy(update={"contract": file(contract)})
            if isinstance(contract, str)
            else settings
        )

    def catalog(properties: Mapping[str, Any]) -> IcebergLanding:
        properties = dict(properties)
        if "uri" not in properties and properties.get("type", "sql") == "sql":
            properties["uri"] = "sqlite:///.driftgate/iceberg.db"
        if str(properties.get("uri")).startswith("sqlite:"):
            properties["uri"] = url(properties["uri"])
            properties["warehouse"] = file(str(properties.get("warehouse", "warehouse")))
        return IcebergLanding(iceberg=properties)

    def watched(each: WatchedTable) -> WatchedTable:
        db = url(each.db) if isinstance(each.db, str) else each.db and catalog(each.db.iceberg)
        return each.model_copy(update={"db": db, "contract": each.contract and file(each.contract)})

    landing = config.landing
    tls = {key: file(value) for key, value in config.server if key.startswith("tls_") and value}
    return config.model_copy(
        update={
            "registry": config.registry.model_copy(update={"store": url(config.registry.store)}),
            "server": config.server.model_copy(update=tls),
            "ledger": url(config.ledger),
            "landing": url(landing) if isinstance(landing, str) else catalog(landing.iceberg),
            "live": config.live.model_copy(update={"tables": list(map(watched, config.live.tables))}),
            "raw": config.raw and file(config.raw),
            "streams": {name: stream(settings) for name, settings in config.streams.items()},
        }
    )

"""Reads `driftgate.yml`, and says what is wrong with it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.mistakes import explain, suggestion
from gate.settings import IcebergLanding, RegistrySettings, Settings, StreamSettings
from registry.documents import read_document
from registry.drift.policies import build_policies
from registry.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FILE_URL = re.compile(r"(sqlite|duckdb):///(?!/)(.+)")
_POSTGRES = ("postgresql://", "postgres://", "postgresql+psycopg://")


class Config(Settings):
    """Valid settings, in which every file's location is absolute."""


def load_config(path: str | Path, *, optional: bool = False) -> Config:
    """With `optional`, a missing file stands for one with no streams."""
    path = Path(path)
    if path.exists():
        document = read_document(path)
    elif optional:
        document = {"streams": {}}
    else:
        raise InputError(f"{path} does not exist. Name the config with --config, or run `driftgate init`.")
    try:
        return parse_config(document, path.resolve().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_config(document: Any, folder: Path) -> Config:
    if not isinstance(document, dict):
        raise InputError("expected settings such as `streams:` at the top level.")
    try:
        config = Config.model_validate(_with_defaults(_expand(document, "")))
    except ValidationError as error:
        # Not chained: pydantic's own text quotes the input, which may be a secret.
        raise InputError(explain(error, Settings)) from None
    _check_locations(config)
    _check_streams(config)
    return _anchored(config, folder)


def _expand(node: Any, place: str) -> Any:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{place}: the environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    if isinstance(node, dict):
        return {key: _expand(value, f"{place}.{key}".lstrip(".")) for key, value in node.items()}
    if isinstance(node, list):
        return [_expand(item, place) for item in node]
    return _VARIABLE.sub(variable, node) if isinstance(node, str) else node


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
    for key, url in (("ledger", config.ledger), ("registry.store", config.registry.store)):
        if not url.startswith(("sqlite:///", *_POSTGRES)):
            raise InputError(f"{key}: expected sqlite:///FILE or postgresql://HOST/DATABASE.")
    if isinstance(config.landing, str) and not config.landing.startswith(("duckdb:///", *_POSTGRES)):
        raise InputError("landing: expected duckdb:///FILE, postgresql://HOST/DATABASE or {iceberg: {...}}.")
    for key in config.registry.model_extra or {}:
        if config.registry.url is None:
            raise InputError(f"registry.{key}: unknown key. {suggestion(key, RegistrySettings.model_fields)}")


def _check_streams(config: Config) -> None:
    policies = build_policies(config.policies)
    owners: dict[tuple[str, str], str] = {}
    for name, stream in config.streams.items():
        used = {"policy": stream.policy}
        used |= {f"consumers.{who}.policy": each.policy for who, each in stream.consumers.items()}
        for key, policy in used.items():
            if policy not in policies:
                raise InputError(
                    f"streams.{name}.{key}: no policy `{policy}`. {suggestion(policy, policies)}"
                )
        if stream.is_pattern and stream.table:
            raise InputError(f"streams.{name}.table: each topic that a pattern matches gets its own table.")
        table = (stream.table or name).lower().removeprefix(f"{config.names.landing.lower()}.")
        for claim in (("topic", stream.topic or name), ("table", table)):
            if owners.setdefault(claim, name) != name:
                raise InputError(
                    f"streams.{name}.{claim[0]}: stream `{owners[claim]}` already has `{claim[1]}`. "
                    f"Give each stream its own {claim[0]}."
                )


def _anchored(config: Config, folder: Path) -> Config:
    def file(location: str) -> str:
        return location if "://" in location else str(folder / Path(location).expanduser())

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

    landing = config.landing
    tls = {key: file(value) for key, value in config.server if key.startswith("tls_") and value}
    return config.model_copy(
        update={
            "registry": config.registry.model_copy(update={"store": url(config.registry.store)}),
            "server": config.server.model_copy(update=tls),
            "ledger": url(config.ledger),
            "landing": url(landing) if isinstance(landing, str) else catalog(landing.iceberg),
            "raw": config.raw and file(config.raw),
            "streams": {name: stream(settings) for name, settings in config.streams.items()},
        }
    )

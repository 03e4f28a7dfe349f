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
from gate.config.consistency import check_consistency
from gate.config.errors import ConfigError, Keys, UnknownKeyError, validated
from gate.config.event_types import merged
from gate.config.locations import absolute_path, absolute_url
from gate.config.settings import (
    BareFormat,
    ConsumersFrom,
    Settings,
    StreamSettings,
    WatchedTable,
)
from registry.documents import MissingFileError, read_document
from registry.errors import InputError
from registry.formats.values import Spelled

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
    check_consistency(config)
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

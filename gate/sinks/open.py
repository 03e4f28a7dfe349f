"""The table of backends, and the functions that find the one that an address names."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.config.errors import ConfigError, Keys, validated
from gate.config.load import Config, errors_in, has_variable
from gate.config.settings import Address
from gate.sinks import duckdb, iceberg, postgres
from gate.sinks.backend import Backend
from registry.errors import InputError
from registry.timeouts import CALL_SECONDS
from registry.wording import either

if TYPE_CHECKING:
    from gate.sinks.base import Sink
    from gate.sinks.inspection import Inspector

BACKENDS: dict[str, Backend] = {
    "duckdb": duckdb.BACKEND,
    "postgres": postgres.BACKEND,
    "iceberg": iceberg.BACKEND,
}


@dataclass(frozen=True)
class Warehouse:
    """A backend, with the location that it has parsed from an address, and the deadline of its calls."""

    backend: Backend
    location: Any = field(repr=False)
    call_seconds: float = field(default=CALL_SECONDS, compare=False)

    @property
    def options(self) -> dict[str, float]:
        """The keywords for its sink and its inspector."""
        return {"call_seconds": self.call_seconds} if self.backend.is_remote else {}


def open_sink(landing: Warehouse | Address) -> "Sink":
    """Return the sink of a warehouse or an address. The sink connects when it is first used."""
    warehouse = landing if isinstance(landing, Warehouse) else _parse(landing, Path())
    if warehouse is None:
        raise InputError(f"`landing` does not name a warehouse. Write {_examples()}.")
    sink: Callable[..., Sink] = _import(warehouse.backend, warehouse.backend.sink, "This `landing`")
    return sink(warehouse.location, **warehouse.options)


def open_inspector(warehouse: Warehouse, *, is_landing: bool) -> "Inspector":
    """Return the inspector of a warehouse. The inspector connects when it is first used."""
    backend = warehouse.backend
    inspector: Callable[..., Inspector] = _import(backend, backend.inspector, "This database")
    return inspector(warehouse.location, is_landing=is_landing, **warehouse.options)


def check_warehouses(config: Config) -> None:
    """Raise a config error if no backend takes `landing`, or the properties in a watched table's `db`."""
    if not has_variable(config.landing):
        landing_warehouse(config)
    for at, table in enumerate(config.live.tables):
        if isinstance(table.db, dict):
            _configured(config, ("live", "tables", at, "db"), table.db)


def landing_warehouse(config: Config) -> Warehouse:
    return _configured(config, ("landing",), config.landing)


def find_warehouse(address: Address, folder: Path | None = None) -> Warehouse:
    """Return the warehouse that `--db` names or, given the config's folder, a watched table's `db`."""
    if folder and (warehouse := _parse(address, folder)):
        return warehouse
    for backend in BACKENDS.values():
        if isinstance(address, str) and (location := backend.parse_url(address)) is not None:
            return Warehouse(backend, location)
    examples = [example for backend in BACKENDS.values() for example in backend.url_examples]
    raise InputError(f"That is not a database's URL. Write {either(examples)}.")


def _configured(config: Config, keys: Keys, address: Address) -> Warehouse:
    with errors_in(config.file):
        if isinstance(address, dict):
            # An address with no backend's key fails the first model, whose error suggests the right key.
            models = {name: each.settings for name, each in BACKENDS.items() if each.settings}
            validated(models[min(models, key=lambda name: name not in address)], address, keys)
        if warehouse := _parse(address, config.folder):
            return replace(warehouse, call_seconds=config.timeouts.call_seconds)
        raise ConfigError(keys, f"expected {_examples()}.")


def _parse(address: Address, folder: Path) -> Warehouse | None:
    for backend in BACKENDS.values():
        if (location := backend.parse(address, folder)) is not None:
            return Warehouse(backend, location)
    return None


def _examples() -> str:
    """List the right forms of an address. A wrong address is never repeated, as it may hold a password."""
    return either([backend.example for backend in BACKENDS.values()])


def _import(backend: Backend, name: str, who: str) -> Any:
    """Import a backend's sink or inspector class. If its driver is missing, say which extra has it."""
    try:
        return pkgutil.resolve_name(name)
    except ImportError as error:
        if backend.extra is None:
            raise
        advice = f"Run: pip install 'driftgate[{backend.extra}]'"
        raise InputError(f"{who} needs a package that is missing ({error}). {advice}") from error

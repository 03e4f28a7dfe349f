"""The description of one kind of warehouse. Each sink's package defines one, and `open.py` lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from gate.config.settings import Address, Section

if TYPE_CHECKING:
    from gate.sinks.base import Sink
    from gate.sinks.inspection import Inspector

Location = TypeVar("Location")


@dataclass(frozen=True, kw_only=True)
class Backend(Generic[Location]):
    """One kind of warehouse: how it is addressed, how it is opened, and which types it can store.

    Every command loads every backend, so `sink` and `inspector` import their drivers only when called.
    """

    name: str  # Its key in `BACKENDS`, and its inspector's `engine`. The ledger stores it.
    extra: str | None = None  # The pip extra that installs its driver.
    dialect: str  # The SQL dialect of the DDL that people read.
    default_schema: str

    # Both parsers return None for another backend's address. Relative paths start at the given folder.
    parse: Callable[[Address, Path], Location | None]  # For an address in the config.
    parse_url: Callable[[str], Location | None]  # For `--db`.
    settings: type[Section] | None = None  # Validates `{NAME: {...}}`, if the address is no URL.
    example: str  # What `parse` takes, for error messages.
    url_examples: tuple[str, ...]  # What `parse_url` takes.

    sink: Callable[[Location], "Sink"]
    inspector: Callable[[Location, bool], "Inspector"]  # The flag says that the location is `landing`.
    call_per_table: bool = False  # The inspector needs a call for each table, so calls run in parallel.

    # An audit does not report a difference of type that the warehouse cannot avoid.
    smallest_integer_bits: int
    stores_json_as_text: bool = False
    keeps_text_length: bool = False
    drops_binary_length: bool = False

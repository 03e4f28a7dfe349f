"""The description of one kind of warehouse. Each sink's package defines one, and `open.py` lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.config.settings import Address, Section


@dataclass(frozen=True, kw_only=True)
class Backend:
    """One kind of warehouse: how it is addressed, how it is opened, and which types it can store.

    Every command loads every backend, so a backend's `__init__.py` must not import its driver.
    """

    name: str  # Its key in `BACKENDS`, and its inspector's `engine`. The ledger stores it.
    extra: str | None = None  # The pip extra that installs its driver.
    dialect: str  # The SQL dialect of the DDL that people read.
    default_schema: str

    # A parser returns a location, in any form that the backend likes, or None for another backend's address.
    parse: Callable[[Address, Path], Any]  # For the config. Relative paths start at the given folder.
    parse_url: Callable[[str], Any]  # For `--db`.
    settings: type[Section] | None = None  # Validates `{NAME: {...}}`, if the address is no URL.
    example: str  # What `parse` takes, for error messages.
    url_examples: tuple[str, ...]  # What `parse_url` takes.

    sink: str  # `module:Class` of its `Sink`, which is called with the location.
    inspector: str  # The same for its `Inspector`, which also gets the keyword `is_landing`.
    call_per_table: bool = False  # The inspector needs a call for each table, so calls run in parallel.
    is_remote: bool = False  # Its sink and inspector also get the keyword `call_seconds`, their deadline.

    # An audit does not report a difference of type that the warehouse cannot avoid.
    smallest_integer_bits: int
    stores_json_as_text: bool = False
    keeps_text_length: bool = False
    drops_binary_length: bool = False

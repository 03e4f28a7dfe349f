"""Turns paths and stream names into column, table and view names that every sink accepts."""

import hashlib
import re
from collections.abc import Container

from registry.model import paths
from registry.text import CONTROL_OR_DELETE

MAX_NAME_BYTES = 63  # PostgreSQL's limit, the lowest among the sinks
KEY_PREFIX, HEADER_PREFIX = "_key__", "_header__"
_CONTROL = re.compile(f"[{CONTROL_OR_DELETE}]")

# PostgreSQL keeps these for itself in every table.
_SYSTEM_COLUMNS = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})


def column_name(path: str, taken: Container[str]) -> str:
    """Return the lower-cased path, with a hash of it added if the name is taken or a sink would refuse it."""
    name = "__".join(step for step in paths.steps(path) if isinstance(step, str)).lower()
    if path == paths.ROOT:
        name = "value"
    if name not in taken and name not in _SYSTEM_COLUMNS and _is_storable(name):
        return name
    seed = path
    while (hashed := _with_hash(name, seed)) in taken:
        seed += "'"
    return hashed


def storable_name(name: str) -> str:
    """Return a table's or view's name, shortened and with a hash added if a sink would refuse it."""
    return name if _is_storable(name) else _with_hash(name, name)


def view_name(consumer: str, stream: str) -> str:
    return storable_name(f"{consumer}__{stream}".lower())


def _is_storable(name: str) -> bool:
    return 0 < len(name.encode()) <= MAX_NAME_BYTES and not _CONTROL.search(name)


def _with_hash(name: str, seed: str) -> str:
    suffix = "_" + hashlib.sha256(seed.encode()).hexdigest()[:6]
    stem = _CONTROL.sub("_", name).encode()[: MAX_NAME_BYTES - len(suffix)]
    return stem.decode(errors="ignore") + suffix

"""Paths and URLs in the config, whose relative forms start at the config's folder."""

import os
import re
from pathlib import Path

POSTGRES = ("postgresql://", "postgres://", "postgresql+psycopg://")

_RELATIVE_SQLITE = re.compile(r"sqlite:///(?!/)(.+)")


def absolute_path(path: str, folder: Path) -> str:
    """Make a path absolute. A URL is returned as it is."""
    # `Path.expanduser` raises for a name like `~old`, where there is no such user.
    return path if "://" in path else str(folder / os.path.expanduser(path))  # noqa: PTH111


def absolute_url(url: str, folder: Path) -> str:
    """Make the path in a SQLite URL absolute. Any other URL is returned as it is."""
    relative = _RELATIVE_SQLITE.fullmatch(url)
    return f"sqlite:///{folder / relative[1]}" if relative else url

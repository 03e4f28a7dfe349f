"""Collects the files that a `.proto` file imports."""

from collections.abc import Callable

from registry.errors import SchemaError, located
from registry.formats.protobuf.built_in import is_built_in
from registry.formats.protobuf.from_descriptor import parse_either
from registry.wording import shortened

MAX_IMPORTS = 1000


def imports_of(text: str) -> list[str]:
    """Return the names that a file imports, apart from those that are built in."""
    return list(dict.fromkeys(each.name for each in parse_either(text).imports if not is_built_in(each.name)))


def collect_imports(text: str, read: Callable[[str], str | None]) -> dict[str, str]:
    """Return the texts of all imports that `read` finds, by name, each after those that it imports."""
    texts: dict[str, str] = {}
    entered: set[str] = set()
    pending: list[tuple[str, str | None]] = [(name, None) for name in reversed(imports_of(text))]
    while pending:
        name, expanded = pending.pop()
        if expanded is not None:
            texts[name] = expanded
        elif name not in entered:
            entered.add(name)
            if len(entered) > MAX_IMPORTS:
                raise SchemaError(f"it imports more than {MAX_IMPORTS:,} files. Import less.")
            with located(f"in its import {shortened(name)}"):
                if (found := read(name)) is not None:
                    pending += [(name, found), *((each, None) for each in reversed(imports_of(found)))]
    return texts

"""How a split stream tells its messages' event types apart, and names the stream of each type."""

import hashlib
import re
from typing import Literal

from registry.model.types import Value

SEPARATOR = "__"
_LONGEST = 40
_UNUSUAL = re.compile(r"[^\w.-]+")


class Split(Value, frozen=True):
    """A message's type is its record's name, or the value of the field or the header called `name`.

    `most_types` is the cap on types. Those that are `listed` in the config, by their suffix, may pass it.
    """

    by: Literal["record", "field", "header"]
    name: str | None = None
    most_types: int = 50
    listed: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"the {self.by} {self.name}" if self.name else self.by

    def suffix(self, event_type: str) -> str:
        """Return what follows the stream's name in that of a type. A record's namespace is left out."""
        return suffix_of(event_type.rpartition(".")[2] if self.by == "record" else event_type)


def suffix_of(name: str) -> str:
    """Return a type's name in lower case. One that is long or has unusual characters is cut, and hashed."""
    lower = name.lower()
    return lower if 0 < len(lower) <= _LONGEST and not _UNUSUAL.search(lower) else with_hash(lower, name)


def with_hash(suffix: str, event_type: str) -> str:
    digest = hashlib.sha256(event_type.encode(errors="backslashreplace")).hexdigest()
    return f"{_UNUSUAL.sub('_', suffix)[: _LONGEST - 7]}_{digest[:6]}"


def type_stream_name(stream: str, suffix: str) -> str:
    return f"{stream}{SEPARATOR}{suffix}"

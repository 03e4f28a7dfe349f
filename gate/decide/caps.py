"""Enforces the three caps on column growth, and detects keys made from data, such as `user_17`."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Set
from datetime import datetime, timedelta
from itertools import chain

from gate.model.rules import Caps
from registry.model import paths

DAY = timedelta(days=1)
IN_ALL, PER_BATCH, PER_DAY = "columns", "new_columns_per_batch", "new_columns_per_day"
ON_NEW_COLUMNS = frozenset([PER_BATCH, PER_DAY])
ALL = ON_NEW_COLUMNS | {IN_ALL}
TYPES = "types"  # The cap on a split stream's event types.

Additions = tuple[tuple[datetime, int], ...]

_NUMBER = re.compile(r"\d+")
_IDENTIFIER = re.compile(r"(?=.*\d)[0-9a-f-]{8,}|.+@.+\..+|https?://.+|/.+|(?=(?:.*?\d){3})[^\W_]{16,}", re.I)


def exceeded(caps: Caps, *, in_batch: int, in_day: int, in_all: int) -> tuple[str, str] | None:
    """Return the config key of the first cap that these counts exceed, and a phrase that says so."""
    for key, count, cap, what in (
        (IN_ALL, in_all, caps.total, "columns in all"),
        (PER_BATCH, in_batch, caps.per_batch, "new columns in one batch"),
        (PER_DAY, in_day, caps.per_day, "new columns in a day"),
    ):
        if count > cap:
            return key, f"{count} {what} would pass the cap of {cap} (limits.{key})"
    return None


def within_a_day(additions: Additions, now: datetime) -> Additions:
    return tuple((at, count) for at, count in additions if now - at < DAY)


def dynamic_keys(
    new_paths: Iterable[str], named: Container[str], cap: int, known: Set[str]
) -> dict[str, str]:
    """Map each new path that lies under a key made from data to the object that has that key.

    An object counts if it is `known` to have such keys, or gains more than `cap` of them here. The keys at
    `named` are known not to be made from data.
    """
    keys = {path: [key for key in (*paths.ancestors(path), path) if key not in named] for path in new_paths}
    families = {key: family for key in set(chain.from_iterable(keys.values())) if (family := _family(key))}
    sizes: Counter[str] = Counter()
    for (parent, pattern), size in Counter(families.values()).items():
        # A few numbered fields (address1, address2) are names that a person chose.
        sizes[parent] += size if size > 3 or pattern == "*" else 0
    parents = known | {parent for parent, size in sizes.items() if size > cap}
    return {
        path: families[key][0]
        for path, inward in keys.items()
        for key in reversed(inward)
        if key in families and families[key][0] in parents
    }


def is_identifier(path: str) -> bool:
    """Tell whether a path's last key looks like an id, a date or an address, and not like a numbered name."""
    return (family := _family(path)) is not None and family[1] == "*"


def _family(path: str) -> tuple[str, str] | None:
    """Return the parent and pattern of a key that may be made from data: `tenant_17` has `tenant_#`."""
    if path == paths.ROOT:
        return None
    key = str(paths.steps(path)[-1])
    if _IDENTIFIER.fullmatch(key[:200]):
        return paths.parent(path), "*"
    return (paths.parent(path), _NUMBER.sub("#", key)) if _NUMBER.search(key) else None

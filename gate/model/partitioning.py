"""The entries of `partition_by`, such as `day(created_at)` or `bucket(16, id)`."""

import re

from registry.model.types import (
    Binary,
    Boolean,
    Date,
    Decimal,
    Integer,
    String,
    Time,
    Timestamp,
    Type,
    Value,
)
from registry.wording import either

# The types that each of Iceberg's transforms takes. Floats are left out, as NaN equals no partition.
_SOURCES: dict[str, tuple[type, ...]] = {
    "identity": (Boolean, Integer, Decimal, String, Binary, Date, Time, Timestamp),
    "year": (Date, Timestamp),
    "month": (Date, Timestamp),
    "day": (Date, Timestamp),
    "hour": (Timestamp,),
    "bucket": (Integer, Decimal, String, Binary, Date, Time, Timestamp),
    "truncate": (Integer, Decimal, String, Binary),
}
_SIZED = ("bucket", "truncate")
_CALL = re.compile(r"(\w+)\s*\(\s*(?:([-+]?[0-9]{1,20})\s*,)?\s*([^(),]+?)\s*\)")


class Partition(Value, frozen=True):
    """A transform of one column. `size` is the number of buckets, or the width to truncate to."""

    transform: str
    column: str
    size: int | None = None

    def __str__(self) -> str:
        if self.transform == "identity":
            return self.column
        return f"{self.transform}({'' if self.size is None else f'{self.size}, '}{self.column})"

    def takes(self, type_: Type | None) -> bool:
        return isinstance(type_, _SOURCES[self.transform])


def parse_partition(text: str) -> Partition:
    """Read an entry. Spark's plurals (`days`) and a field's path (`ship.city`) are accepted too."""
    text = text.strip().lower()
    call = _CALL.fullmatch(text if "(" in text else f"identity({text})")
    if call is None:
        raise ValueError(f"`{text}` is not a column, or a transform like day(created_at) or bucket(16, id)")
    transform, size = call[1].removesuffix("s"), call[2] and int(call[2])
    if transform not in _SOURCES:
        raise ValueError(f"there is no transform `{call[1]}`. Write {either(list(_SOURCES))}")
    if transform in _SIZED and not (size and 0 < size < 2**31):
        raise ValueError(f"`{text}` needs a size from 1 to {2**31 - 1}, as in {transform}(16, {call[3]})")
    if transform not in _SIZED and size is not None:
        raise ValueError(f"`{text}` takes no size. Write {transform}({call[3]})")
    return Partition(transform, call[3].replace(".", "__"), size or None)


def canonical_partition(text: str) -> str:
    return str(parse_partition(text))

"""Confluent's rules for the JSON Schema keywords that hold no schema: bounds, patterns and enums."""

import json
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from registry.compatibility.problems import Problem, Reason
from registry.formats.json_schema.allowed import allowed_values

Keywords = dict[str, Any]


def _no_lower(read: Any, written: Any) -> bool:
    return written is not None and read >= written


def _no_higher(read: Any, written: Any) -> bool:
    return written is not None and read <= written


def _no_more(read: Any, written: Any) -> bool:
    return bool(read <= (written or 0))


def _divides(read: Any, written: Any) -> bool:
    if not read or written is None or math.inf in (read, written):
        return False
    return Fraction(str(written)) % Fraction(str(read)) == 0


_NUMBER: dict[str, Callable[[Any, Any], bool]] = {
    "minimum": _no_higher,
    "maximum": _no_lower,
    "exclusiveMinimum": _no_higher,
    "exclusiveMaximum": _no_lower,
    "multipleOf": _divides,
}
# For each kind and keyword: whether the reader's value accepts all that a different one of the writer's does.
_LOOSER: dict[str, dict[str, Callable[[Any, Any], bool]]] = {
    "number": _NUMBER,
    "integer": _NUMBER,
    "string": {"minLength": _no_more, "maxLength": _no_lower, "pattern": lambda *_: False},
    "array": {"minItems": _no_more, "maxItems": _no_lower, "uniqueItems": _no_more}
    | {"minContains": _no_more, "maxContains": _no_lower},
    "object": {"minProperties": _no_more, "maxProperties": _no_lower},
}
# In draft 4 an exclusive bound is a flag beside the bound.
_FLAGS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


def constraint_problems(kind: str, reader: Keywords, writer: Keywords) -> Iterator[Problem]:
    for keyword, looser in _LOOSER.get(kind, {}).items():
        read, written = _stated(reader, keyword), _stated(writer, keyword)
        if read is not None and read != written and not looser(read, written):
            before = f"no {keyword}" if written is None else f"{keyword} {json.dumps(written)}"
            yield Problem(Reason.CONSTRAINT_TIGHTENED, before, f"{keyword} {json.dumps(read)}")
    for bound, flag in _FLAGS.items() if kind in ("number", "integer") else ():
        newly_excluded = reader.get(flag) is True and writer.get(flag) is not True
        if newly_excluded and reader.get(bound) == writer.get(bound):
            yield Problem(Reason.CONSTRAINT_TIGHTENED, f"an inclusive {bound}", "an exclusive one")


def _stated(keywords: Keywords, keyword: str) -> Any:
    """Return a keyword's value, or None for a non-number where a number is due, such as a draft 4 flag."""
    value = keywords.get(keyword)
    return value if keyword in ("pattern", "uniqueItems") or type(value) in (int, float) else None


def enum_problems(reader: Keywords, writer: Keywords) -> Iterator[Problem]:
    read, written = (set(allowed_values([each]) or ()) for each in (reader, writer))
    if missing := sorted(written - read):
        yield Problem(Reason.ENUM_NARROWED, ", ".join(missing))

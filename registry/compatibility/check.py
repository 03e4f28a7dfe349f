"""Checks a new schema against earlier versions, at one compatibility level."""

from collections.abc import Iterable

from registry.compatibility.comparison import MAX_PROBLEMS
from registry.compatibility.levels import JsonPolicy, Level
from registry.compatibility.problems import Problem
from registry.errors import SchemaError
from registry.formats.base import find_format
from registry.formats.source import SchemaSource


def incompatibilities(
    new: SchemaSource, earlier: Iterable[tuple[int, SchemaSource]], level: Level, policy: JsonPolicy
) -> list[str]:
    """Describe each problem with the first of the `earlier` versions that is incompatible with `new`."""
    for number, old in earlier:
        if old.schema_type != new.schema_type:
            return [
                f"Incompatible because of different schema type: version {number} is {old.schema_type}, and "
                f"the new schema is {new.schema_type}. Use another subject, or set this one's level to NONE."
            ]
        try:
            backward = problems(new, old, policy) if level.backward else []
            forward = problems(old, new, policy) if level.forward else []
        except SchemaError as error:
            # An imported version need not be valid here.
            advice = "Or set the subject's level to NONE."
            return [f"It cannot be compared with version {number}: {error} {advice}"]
        found = [problem.describe(number, new_reads=True) for problem in backward]
        found += [problem.describe(number, new_reads=False) for problem in forward]
        if found:
            more = ["There may be more."] if MAX_PROBLEMS in (len(backward), len(forward)) else []
            return [*dict.fromkeys(found), *more]
    return []


def problems(
    reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy = JsonPolicy.STRICT
) -> list[Problem]:
    """Return the reasons why `reader` cannot read `writer`'s data. Both must have the same format."""
    try:
        return find_format(reader.schema_type).problems(reader, writer, policy)
    except RecursionError:
        raise SchemaError("they are nested too deeply. Flatten them.") from None

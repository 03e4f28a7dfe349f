"""Words the commands with which a person can answer a value drift."""

import shlex
from collections.abc import Collection, Mapping
from typing import Any

from registry import wording

_MOST_PARTITIONS = 12


def suggested_starts(source: Mapping[str, Any] | None, offsets: Mapping[str, int]) -> dict[int, int]:
    """Return about where a drift began in each partition, if a `declare` for it would list those."""
    if _is_of_schema(source):
        return {}
    wanted = sorted(source["ids"] if source and source["by"] == "partition" else map(int, offsets))
    return {each: offsets.get(str(each), 0) for each in wanted} if len(wanted) <= _MOST_PARTITIONS else {}


def _is_of_schema(source: Mapping[str, Any] | None) -> bool:
    return bool(source and source["by"] == "schema" and min(source["ids"]) >= 0)


def range_notes(starts: Collection[int], exact: Collection[int] = ()) -> list[str]:
    """Say how far the suggested offsets can be trusted. Both arguments are partitions."""
    notes = []
    if rough := [each for each in starts if each not in exact]:
        where = f" in {wording.partitions(rough)}" if exact else ""
        notes.append(
            f"The start of the offsets is approximate{where}: it may be too early or too late. "
            "Look at the rows around it before you declare."
        )
    elif starts:
        notes.append("The offsets start at the row where the values change.")
    if any(each >= 0 for each in starts):
        notes.append(
            "The offsets have no end, so later records are converted too, even once the producer is mended. "
            "PARTITION:FIRST-LAST sets an end."
        )
    return notes


def answer_commands(
    stream: str, path: str, factor: float | None, source: Mapping[str, Any] | None, starts: Mapping[int, int]
) -> list[str]:
    """Return `accept`, and where a factor was measured, a dry run of the `declare` that would undo it."""
    names = shlex.join([stream, path])
    commands = [f'driftgate accept {names} --reason "..."']
    if not factor:
        return commands
    if source and _is_of_schema(source):
        records = [f"--schema id:{source['ids'][-1]}"]
    else:
        records = [f"--offsets={each}:{first}-" for each, first in starts.items()]
    records = records or ["--offsets PARTITION:FIRST-"]
    undoing = min(f"{1 / factor:.7g}", f"1/{factor:.7g}", key=lambda each: len(each.removeprefix("1/")))
    return [*commands, f"driftgate declare {names} {' '.join(records)} --factor {undoing} --dry-run"]

"""Words the commands with which a person can answer a value drift."""

import shlex
from collections.abc import Mapping
from typing import Any

_MOST_PARTITIONS = 12


def answer_commands(
    stream: str, path: str, factor: float | None, source: Mapping[str, Any] | None, offsets: Mapping[str, int]
) -> list[str]:
    """Return `accept`, and where a factor was measured, a dry run of the `declare` that would undo it."""
    names = shlex.join([stream, path])
    commands = [f'driftgate accept {names} --reason "..."']
    if not factor:
        return commands
    if source and source["by"] == "schema" and min(source["ids"]) >= 0:
        records = [f"--schema id:{source['ids'][-1]}"]
    else:
        wanted = source["ids"] if source and source["by"] == "partition" else map(int, offsets)
        records = [f"--offsets={each}:{offsets.get(str(each), 0)}-" for each in sorted(wanted)]
    if not 0 < len(records) <= _MOST_PARTITIONS:
        records = ["--offsets PARTITION:FIRST-"]
    undoing = min(f"{1 / factor:.7g}", f"1/{factor:.7g}", key=lambda each: len(each.removeprefix("1/")))
    return [*commands, f"driftgate declare {names} {' '.join(records)} --factor {undoing} --dry-run"]

"""Matches the gate's column names, which are in lower case, with those in a loader's table."""

from collections.abc import Collection

from gate.model.shape import Shape
from registry.errors import InputError
from registry.model import paths


def own_spellings(shape: Shape, present: Collection[str], upper_case: bool) -> dict[str, str]:
    """Return the loader's name for each of the shape's columns. A new one is in upper case, if so asked."""
    as_sent = {
        column.name: "__".join(step for step in paths.steps(column.path) if isinstance(step, str))
        for column in shape.columns
    }
    names, spelled = [column.name for column in shape.table_columns], set(as_sent.values())
    free, found = set(present), {}

    def claim(name: str, spelling: str) -> None:
        if name not in found and spelling in free:
            free.remove(spelling)
            found[name] = spelling

    # Of the fields `Id` and `id`, the gate calls the first `id`. A table made by hand has them as they are.
    for name, spelling in as_sent.items():
        if spelling != spelling.lower() and (name not in present or name in spelled):
            claim(name, spelling)
    for name in names:
        claim(name, name)
    for name, spelling in as_sent.items():
        claim(name, spelling)
    for name in (each for each in names if each not in found):
        alike = sorted(each for each in free if each.lower() == name or each == name.upper())
        if len(alike) > 1:
            raise InputError(
                f"columns: `{alike[0]}` and `{alike[1]}` could each be `{name}`. Leave out the other."
            )
        claim(name, alike[0] if alike else name)
    return {name: found.get(name, name.upper() if upper_case else name) for name in names}

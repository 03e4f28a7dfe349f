"""Writes the sentence that sums up a decision: the fields, the class of change, and who reads them."""

from collections.abc import Container, Iterable, Sequence

from gate.decide.matrix import Matrix
from gate.model.consumer import Downstream, joined
from registry.drift.changes import Change, describe_change, describe_unjudged
from registry.drift.kinds import Verdict
from registry.model import paths
from registry.wording import counted, listed, named, shortened

CURRENT_IS_OLDER = "While a key's change is held, the current table may have an older row for it."
RECORD_FAULTS = {
    "UNKNOWN_SCHEMA": "Records are set aside because they name a schema that the registry does not have.",
    "UNREADABLE_SCHEMA": "Records are set aside because their schema cannot be read: {error}",
    "UNDECODABLE": "Records are set aside because they do not decode as {label}.",
    "INVALID": "Records are set aside because they are not valid under {label}.",
    "NOT_JSON": "Records are set aside because they are neither framed nor a JSON object.",
    "UNSTORABLE": "Records are set aside because the table cannot store their values exactly.",
    "NOT_A_CHANGE": "Records are set aside because they are not Debezium's change events.",
    "UNPLACED": "Records are set aside because the current table needs a key and a position for each.",
    "BASE64_DECIMAL": (
        "Records are set aside because a decimal is in base64, and plain JSON does not give its scale. "
        "Set decimal.handling.mode=string on the connector, or schemas.enable=true on its converter, "
        "and take a new snapshot."
    ),
}


def unstorable(fields: Iterable[str]) -> str:
    names = listed([f"`{shortened(each, 60)}`" for each in sorted(fields)])
    return RECORD_FAULTS["UNSTORABLE"].replace("values", f"values of {names}" if names else "values")


def held(label: str, matrix: Matrix) -> str:
    changes = [row.change for row in matrix.rows if row.effective != Verdict.NON_BREAKING]
    gaps = map(describe_unjudged, matrix.unjudged)
    changed = {change.path for change in changes}
    beyond = downstream(
        [each for each in matrix.downstream if changed.issuperset(each.paths)],
        [each.name for each in matrix.consumers if changed & {cell.change.path for cell in each.findings}],
    )
    return f"{label} is held: {listed([*map(_classed, changes), *gaps])}{_readers(matrix, changes)}.{beyond}"


def downstream(entries: Iterable[Downstream], readers: Container[str]) -> str:
    """Return a sentence, after a space, that names the exposures and the models beyond the `readers`."""
    found = joined(paths.ROOT, entries)
    groups = ("model", [each for each in found.models if each not in readers]), ("exposure", found.exposures)
    phrases = [f"the {noun}{'s' * (len(names) > 1)} {listed(names)}" for noun, names in groups if names]
    return f" Downstream: {'; '.join(phrases)}." if phrases else ""


def landed(label: str, matrix: Matrix) -> str:
    changes = [row.change for row in matrix.rows]
    if not changes:
        return f"{label} lands with no change."
    return f"{label} lands: {listed([_classed(change) for change in changes])}{_readers(matrix, changes)}."


def created(label: str, columns: int) -> str:
    return f"{label} starts the table with {counted(columns, 'column')}."


def capped(label: str, added: Sequence[str], reason: str) -> str:
    return f"{label} is held: it adds {listed([f'`{path}`' for path in added])} (additive), and {reason}."


def dynamic_keys(objects: Sequence[str]) -> str:
    if paths.ROOT in objects:
        return "Records are held: their top-level keys look made from data, and each would add a column."
    names, which = listed([f"`{each}`" for each in objects]), "it" if len(objects) == 1 else "each"
    return f"Records are held: the keys of {names} look made from data, so land {which} as one JSON column."


def too_many_types(names: Sequence[str], *, is_all: bool) -> str:
    named = listed([f"`{shortened(each, 40)}`" for each in names])
    count = counted(len(names), "new event type") if is_all else f"{len(names)} or more new event types"
    return f"Records are held: {count} would pass the cap on tables (limits.types): {named}."


def another_type(name: str, earlier: str | None) -> str:
    other = f"`{shortened(earlier)}`" if earlier else "the table's"
    return f"Its record is `{shortened(name)}`, not {other}, so it may be another type of event."


def units_of_rename(old: str, old_unit: str, new: str, new_unit: str) -> str:
    return f"`{new}` is in {shortened(new_unit)}, and `{old}` in {shortened(old_unit)}."


def precision_lost(path: str) -> str:
    return (
        f"A number in `{path}` has more digits than its float column keeps, or is too small for it, and "
        "landed as the nearest float. To keep every digit, declare a decimal in the contract, and rebuild "
        "with `driftgate rebuild STREAM --afresh`."
    )


def _classed(change: Change) -> str:
    return f"{describe_change(change)} ({change.kind.change_class})"


def _readers(matrix: Matrix, changes: Iterable[Change]) -> str:
    changed = {change.path for change in changes}
    readers = [
        named(consumer.name, consumer.owner)
        for consumer in matrix.consumers
        if consumer.unjudged or any(finding.change.path in changed for finding in consumer.findings)
    ]
    return f"; read by {listed(readers)}" if readers else ""

"""What a stream knew when each of its rows landed, so that a rebuild can land them in the same way.

An era begins whenever the stream gains a column or a mapping. Other knowledge does not affect rows.
"""

from msgspec.structs import replace

from gate.decide.knowledge import Era, Knowledge


def with_era(knowledge: Knowledge, before: Knowledge, commit: int, serial: int) -> Knowledge:
    """`commit` is the one that the stream was at `before`, and `serial` that of its next message."""
    if knowledge is before:
        return knowledge
    added = tuple(path for path in knowledge.shape.by_path if path not in before.shape.by_path)
    if not added and set(knowledge.mappings) <= set(before.mappings):
        return knowledge
    return replace(knowledge, eras=(*knowledge.eras, Era(commit, serial, added)))


def as_of(knowledge: Knowledge, eras: int) -> Knowledge:
    """Without the columns and mappings that came after so many eras. Types stay as wide as they are now."""
    later = knowledge.eras[eras:]
    unborn = {path for era in later for path in era.paths}
    columns = tuple(column for column in knowledge.shape.columns if column.path not in unborn)
    return replace(
        knowledge,
        shape=replace(knowledge.shape, columns=columns),
        rules=replace(
            knowledge.rules, json_paths=knowledge.rules.json_paths & {each.path for each in columns}
        ),
        approvals=tuple(
            replace(each, mappings=()) if later and each.hold and each.commit >= later[0].commit else each
            for each in knowledge.approvals
        ),
    )

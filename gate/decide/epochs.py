"""What a stream knew when each of its rows landed, so that a rebuild can land them in the same way.

An era begins whenever the stream gains a column or an approval. Other knowledge does not affect rows.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from gate.decide.state import Era, Knowledge
from gate.model.shape import Shape


def with_era(knowledge: Knowledge, before: Knowledge, commit: int, serial: int) -> Knowledge:
    """`commit` is the one that the stream was at `before`, and `serial` that of its next message."""
    if knowledge is before:
        return knowledge
    added = tuple(path for path in knowledge.shape.by_path if path not in before.shape.by_path)
    if not added and {each.commit for each in knowledge.approvals} <= {
        each.commit for each in before.approvals
    }:
        return knowledge
    return replace(knowledge, eras=(*knowledge.eras, Era(commit, serial, added)))


def as_of(knowledge: Knowledge, eras: int) -> Knowledge:
    """Without the columns and mappings that came after so many eras. Types stay as wide as they are now."""
    later = knowledge.eras[eras:]
    unborn = {path for era in later for path in era.paths}
    columns = tuple(column for column in knowledge.shape.columns if column.path not in unborn)
    return replace(
        knowledge,
        revoked=(),
        shape=replace(knowledge.shape, columns=columns),
        rules=replace(
            knowledge.rules, json_paths=knowledge.rules.json_paths & {each.path for each in columns}
        ),
        approvals=tuple(
            replace(each, mappings=()) if later and each.hold and each.commit >= later[0].commit else each
            for each in knowledge.approvals
        ),
    )


def untouched_eras(knowledge: Knowledge) -> int | None:
    """Rows that landed before so many eras had begun owe nothing to a revoked approval."""
    first = min((each.commit for each in knowledge.revoked), default=None)
    return None if first is None else sum(era.commit <= first for era in knowledge.eras)


def merged_from(eras: Sequence[Era], untouched: int, shape: Shape) -> tuple[Era, ...]:
    """After a rebuild, the rows that it judged afresh are all of one era."""
    if not untouched:
        return ()
    *earlier, first = eras[:untouched]
    born = {path for era in earlier for path in era.paths}
    return (*earlier, replace(first, paths=tuple(path for path in shape.by_path if path not in born)))

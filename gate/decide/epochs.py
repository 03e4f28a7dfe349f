"""What a stream knew when each of its rows landed, so that a rebuild can land them in the same way.

An era begins whenever the stream gains a column or an approval. Other knowledge does not affect rows.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from gate.decide.state import SchemaEpoch, StreamState
from gate.model.shape import Shape


def with_epoch(state: StreamState, before: StreamState, commit: int, serial: int) -> StreamState:
    """`commit` is the one that the stream was at `before`, and `serial` that of its next message."""
    if state is before:
        return state
    added = tuple(path for path in state.shape.by_path if path not in before.shape.by_path)
    if not added and {each.commit for each in state.approvals} <= {each.commit for each in before.approvals}:
        return state
    return replace(state, epochs=(*state.epochs, SchemaEpoch(commit, serial, added)))


def as_of(state: StreamState, epochs: int) -> StreamState:
    """Without the columns and mappings that came after so many eras. Types stay as wide as they are now."""
    later = state.epochs[epochs:]
    unborn = {path for epoch in later for path in epoch.paths}
    columns = tuple(column for column in state.shape.columns if column.path not in unborn)
    return replace(
        state,
        revoked=(),
        shape=replace(state.shape, columns=columns),
        rules=replace(state.rules, json_paths=state.rules.json_paths & {each.path for each in columns}),
        approvals=tuple(
            replace(each, mappings=()) if later and each.hold and each.commit >= later[0].commit else each
            for each in state.approvals
        ),
    )


def untouched_epochs(state: StreamState) -> int | None:
    """Rows that landed before so many eras had begun owe nothing to a revoked approval."""
    first = min((each.commit for each in state.revoked), default=None)
    return None if first is None else sum(epoch.commit <= first for epoch in state.epochs)


def merged_from(epochs: Sequence[SchemaEpoch], untouched: int, shape: Shape) -> tuple[SchemaEpoch, ...]:
    """After a rebuild, the rows that it judged afresh are all of one era."""
    if not untouched:
        return ()
    *earlier, first = epochs[:untouched]
    born = {path for epoch in earlier for path in epoch.paths}
    return (*earlier, replace(first, paths=tuple(path for path in shape.by_path if path not in born)))

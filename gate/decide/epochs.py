"""Schema epochs: which columns and mappings a stream had when each row landed.

An epoch begins whenever the stream gains a column or an approval. A rebuild lands each row under its own
epoch, so that later columns and mappings do not change old rows.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from gate.decide.state import SchemaEpoch, StreamState
from gate.model.shape import Shape


def with_epoch(state: StreamState, before: StreamState, commit: int, serial: int) -> StreamState:
    """Start a new epoch if `state` has a column or an approval that `before` lacks.

    `commit` is the stream's last commit, and `serial` the number of its next message.
    """
    if state is before:
        return state
    added = tuple(path for path in state.shape.by_path if path not in before.shape.by_path)
    approved = {each.commit for each in state.approvals} - {each.commit for each in before.approvals}
    if not added and not approved:
        return state
    return replace(state, epochs=(*state.epochs, SchemaEpoch(commit, serial, added)))


def as_of(state: StreamState, epochs: int) -> StreamState:
    """Return the state with only the columns and mappings of its first `epochs`. Types stay as they are."""
    later = state.epochs[epochs:]
    added_later = {path for epoch in later for path in epoch.paths}
    columns = tuple(column for column in state.shape.columns if column.path not in added_later)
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
    """Count the epochs that began up to the first revoked approval, or return None if none is revoked."""
    first = min((each.commit for each in state.revoked), default=None)
    return None if first is None else sum(epoch.commit <= first for epoch in state.epochs)


def merged_from(epochs: Sequence[SchemaEpoch], untouched: int, shape: Shape) -> tuple[SchemaEpoch, ...]:
    """Merge epoch number `untouched` and all later ones into one, as a rebuild judged them together."""
    if not untouched:
        return ()
    *earlier, first = epochs[:untouched]
    added_earlier = {path for epoch in earlier for path in epoch.paths}
    paths = tuple(path for path in shape.by_path if path not in added_earlier)
    return *earlier, replace(first, paths=paths)

"""Decides how long the DuckDB file stays attached, and how its row groups are cut and merged. No I/O."""

ROW_GROUP_ROWS = 122_880  # DuckDB's own size.
_ROW_GROUP_STEP = 2_048
_ROW_GROUP_VALUES = 2**23
_BACKLOG_BYTES = 16 * 2**20

_KEPT_FOR_COMMITS = 4
_LEAST_SECONDS, _MOST_SECONDS = 0.1, 2.0
_BACKLOG_ROWS, _BUSY_SHARE = 5_000, 0.5


def kept_after_commit(seconds: float, rows: int, idle: float, idle_cpu: float, *, is_kept: bool) -> float:
    """Return how long to keep the file attached after a commit that took `seconds`.

    `idle` is the time since the commit before, and `idle_cpu` the CPU time that the process used in it.
    Attaching the file, and the checkpoint on detaching it, cost more than a small commit. So the file is kept
    while commits follow each other closely, and in a backlog, where a busy process makes large commits.
    In light traffic it is detached at once, so that other programs can open it.
    """
    is_backlog = rows >= _BACKLOG_ROWS and idle_cpu > _BUSY_SHARE * idle
    kept = (
        _MOST_SECONDS if is_backlog else min(max(seconds * _KEPT_FOR_COMMITS, _LEAST_SECONDS), _MOST_SECONDS)
    )
    return kept if is_kept or idle <= kept else 0


def kept_after_read(since_another_table: float) -> float:
    """Return how long to keep the file for further reads, as when many streams look up their tables."""
    return _LEAST_SECONDS if since_another_table < _LEAST_SECONDS else 0


def row_group_rows(columns: int) -> int:
    """Return the size of row groups for a table this wide. DuckDB holds a whole one in memory to merge it."""
    steps = _ROW_GROUP_VALUES // max(columns, 1) // _ROW_GROUP_STEP
    return min(max(steps, 1) * _ROW_GROUP_STEP, ROW_GROUP_ROWS)


def merges_row_groups(rows: int, size: int) -> bool:
    """Tell whether the checkpoint after writing `rows` of `size` bytes should merge short row groups.

    Light traffic needs the merge, one for each checkpoint. In a backlog it would compress rows again
    and again.
    """
    return rows < ROW_GROUP_ROWS and size < _BACKLOG_BYTES

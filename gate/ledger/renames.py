"""Gives a stream another name in every table of the ledger, and remembers the name that it had."""

import sqlalchemy as sa
from msgspec.structs import replace

from gate.ledger import notifications, queries, tables
from gate.ledger.records import to_json
from gate.ledger.tables import STATE_LOG, events, first_runs, holds, renames, states, streams
from gate.ledger.upsert import upsert
from gate.model.table import TableName


def rename(connection: sa.Connection, old: str, new: str, table: TableName | None) -> None:
    """Move all that the ledger has of a stream, which from now on lands in `table`. Idempotent."""
    if connection.scalar(sa.select(streams.c.name).where(streams.c.name == old).with_for_update()) is None:
        return
    progress = replace(queries.snapshot(connection, old).progress, table=table, renamed_to=None)
    connection.execute(sa.delete(streams).where(streams.c.name == new))
    connection.execute(sa.delete(states).where(states.c.stream == old))
    connection.execute(
        sa.update(streams).where(streams.c.name == old).values(name=new, progress=to_json(progress))
    )
    for each in tables.metadata.tables.values():
        if "stream" in each.c:
            connection.execute(sa.update(each).where(each.c.stream == old).values(stream=new))
    for hold in queries.list_holds(connection, new, closed=True):
        connection.execute(
            sa.update(holds).where(holds.c.id == hold.id).values(content=to_json(replace(hold, stream=new)))
        )
    moved = {old: new}
    # A worker may have logged a stop under the new name. Two hash chains cannot become one.
    if new + STATE_LOG not in queries.log_names(connection, new):
        moved[old + STATE_LOG] = new + STATE_LOG
        for column in (streams.c.name, events.c.stream):
            connection.execute(
                sa.update(column.table).where(column == old + STATE_LOG).values({column: new + STATE_LOG})
            )
    for receiver, cursor in notifications.read(connection).items():
        sent, digested = (
            {moved.get(name, name): at for name, at in each.items()}
            for each in (cursor.sent, cursor.digested)
        )
        notifications.write(connection, receiver, replace(cursor, sent=sent, digested=digested))
    if topics := connection.scalar(sa.select(first_runs.c.topics).where(first_runs.c.name == old)):
        upsert(connection, first_runs, [{"name": new, "topics": topics}])
    connection.execute(sa.delete(renames).where(renames.c.name == new))
    connection.execute(sa.update(renames).where(renames.c.new_name == old).values(new_name=new))
    connection.execute(sa.insert(renames), {"name": old, "new_name": new})


def former_names(connection: sa.Connection, stream: str) -> list[str]:
    return list(connection.scalars(sa.select(renames.c.name).where(renames.c.new_name == stream)))

"""`python -m tests.release.killed_migration ledger|registry URL` migrates a database the hard way.

It kills the migrating process before its first write, then a new one before its second, and so on, until one
gets through. It prints each of those statements, and fails if a kill has changed the database.
"""

import itertools
import os
import signal
import sys

import alembic.script  # noqa: F401 (The children need not each import it.)
import sqlalchemy as sa

from gate.ledger.database import Ledger
from registry.store import Registry


def engine_of(url):
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)


def contents(url):
    """Return each table's column types by name, and its rows."""
    tables = sa.MetaData()
    with engine_of(url).connect() as connection:
        tables.reflect(connection)
        return {
            name: (
                {each.name: str(each.type) for each in table.c},
                [each._asdict() for each in connection.execute(table.select().order_by(*table.primary_key))],
            )
            for name, table in tables.tables.items()
        }


def open_until_killed(open_, url, fatal_step):
    steps = itertools.count()

    def step(statement):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA", "BEGIN")) and next(steps) == fatal_step:
            print(*statement.split()[:2], flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    sa.event.listen(sa.Engine, "before_cursor_execute", lambda *arguments: step(arguments[2]))
    sa.event.listen(sa.Engine, "commit", lambda _: step("COMMIT"))
    open_(url).close()


def main(kind, url):
    before = contents(url)
    for step in itertools.count():
        if not (child := os.fork()):
            open_until_killed({"ledger": Ledger, "registry": Registry.open}[kind], url, step)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)
        assert contents(url) == before, f"A kill at step {step} has left its mark."


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Checks that the registry's or the ledger's database could be used, without creating or migrating it."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from registry import database
from registry.errors import InputError

_SESSION = sa.text(
    "SELECT quote_ident(current_user), quote_ident(current_schema),"
    " has_schema_privilege(current_schema, 'CREATE'),"
    " pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool"
)
_UNUSABLE = sa.text(
    "SELECT DISTINCT name FROM unnest(CAST(:tables AS text[])) name,"
    " unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege"
    " WHERE NOT has_table_privilege(to_regclass(name), privilege) ORDER BY 1"
)


def check_database(
    url: str, migrations: Path, version_table: str, tables: Iterable[str], call_seconds: float
) -> bool:
    """Raise what would keep the database from being used. Return whether it has this release's tables."""
    address = database.parse_address(url)
    is_file = address.get_backend_name() == "sqlite" and address.database not in (None, "", ":memory:")
    if is_file:
        check_writable(path := Path(address.database or ""))
        if not path.exists():
            return False
    # The usual engine would change a SQLite file's journal mode.
    engine = sa.create_engine(address) if is_file else database.create_engine(url, call_seconds)
    with ExitStack() as stack:
        stack.callback(engine.dispose)
        connection = stack.enter_context(database.reading(engine))
        found, newest = database.revision(connection, version_table), database.newest_revision(migrations)
        if found and found > newest:
            raise InputError(f"{database.title(engine)} was written by a newer Driftgate. Upgrade Driftgate.")
        if not is_file:
            _check_grants(connection, list(tables), must_create=found != newest)
    return found == newest


def check_writable(path: Path, *, is_folder: bool = False) -> None:
    """Raise unless this process could write the file or folder, making it and its parents if necessary."""
    folders = [path, *path.parents] if is_folder else path.parents
    folder = next((each for each in folders if os.path.lexists(each)), Path())
    if not folder.is_dir() or (not is_folder and path.is_dir()):
        raise InputError(f"{path} cannot be made, since something else is in its way. Choose another place.")
    for each in (folder, path) if path.exists() else (folder,):
        if not os.access(each, os.R_OK | os.W_OK):
            raise InputError(f"{each} is not writable. Let this user write it, or choose another place.")


def _check_grants(connection: sa.Connection, tables: list[str], *, must_create: bool) -> None:
    title = database.title(connection.engine)
    role, schema, may_create, is_read_only = connection.execute(_SESSION).one()
    if is_read_only:
        raise InputError(f"{title} is read-only. Name the primary server in the URL.")
    if schema is None:
        raise InputError(
            f"{title} has no schema that {role} may use. Run: CREATE SCHEMA AUTHORIZATION {role};"
        )
    if must_create and not may_create:
        raise InputError(
            f"{title} lacks tables, and {role} may not create them."
            f" Run: GRANT CREATE ON SCHEMA {schema} TO {role};"
        )
    if unusable := ", ".join(connection.scalars(_UNUSABLE, {"tables": tables})):
        raise InputError(
            f"{title} has tables that {role} may not use."
            f" Run: GRANT SELECT, INSERT, UPDATE, DELETE ON {unusable} TO {role};"
        )

"""Finds the privileges that the gate's role lacks, and the statements that would give them."""

from collections.abc import Iterator, Sequence

from gate.model.fault import Fault
from gate.model.table import TableName
from gate.sinks.postgres import catalog
from gate.sinks.sql.quoting import qualified, quote
from registry.postgres import Connection


def faults(connection: Connection, table: TableName, views: Sequence[TableName]) -> Iterator[Fault]:
    [(role, database, may_create, may_use_temporary)] = connection.execute(
        "SELECT quote_ident(current_user), quote_ident(current_database()),"
        " has_database_privilege(current_database(), 'CREATE'),"
        " has_database_privilege(current_database(), 'TEMPORARY')"
    )
    if connection.is_read_only:
        yield Fault("The database is read-only.", "Name the primary server in `landing`.")
    if not may_use_temporary:
        fix = f"Run: GRANT TEMPORARY ON DATABASE {database} TO {role};"
        yield Fault(f"{role} could not widen a column of lists.", fix, is_warning=True)

    relations = {name: catalog.find(connection, name) for name in (catalog.HEADS, table, *views)}
    missing = catalog.missing_schemas(connection, (name.schema for name in relations))
    for schema in dict.fromkeys(name.schema for name in relations):
        quoted = quote("postgres", schema)
        # A rebuild makes a table, and most changes replace the views. The heads are made only once.
        wanted = (
            ["USAGE"] if schema == catalog.HEADS.schema and relations[catalog.HEADS] else ["USAGE", "CREATE"]
        )
        if schema in missing:
            if not may_create:
                fix = f"Run: CREATE SCHEMA {quoted}; GRANT USAGE, CREATE ON SCHEMA {quoted} TO {role};"
                yield Fault(f"There is no schema {schema}, and {role} may not create it.", fix)
        elif lacking := _lacking(connection, "has_schema_privilege(%s::text, each)", schema, wanted):
            fix = f"Run: GRANT {lacking} ON SCHEMA {quoted} TO {role};"
            yield Fault(f"{role} lacks {lacking} on the schema {schema}.", fix)

    for name, relation in relations.items():
        if relation and name == catalog.HEADS:
            wanted = ["SELECT", "INSERT", "UPDATE", "DELETE"]
            if lacking := _lacking(connection, "has_table_privilege(%s::oid, each)", relation.oid, wanted):
                yield Fault(
                    f"{role} lacks {lacking} on {name}.", f"Run: GRANT {lacking} ON {name} TO {role};"
                )
        elif relation and not _owns(connection, relation.oid):
            fix = f"Run: ALTER TABLE {qualified('postgres', name)} OWNER TO {role};"
            yield Fault(f"{role} does not own {name}, and so cannot alter it.", fix)


def _lacking(connection: Connection, test: str, target: str | int, privileges: list[str]) -> str:
    rows = connection.execute(
        f"SELECT each FROM unnest(%s::text[]) each WHERE NOT {test}", [privileges, target]
    )
    return ", ".join(privilege for (privilege,) in rows)


def _owns(connection: Connection, oid: int) -> bool:
    [(owns,)] = connection.execute(
        "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = %s", [oid]
    )
    return bool(owns)

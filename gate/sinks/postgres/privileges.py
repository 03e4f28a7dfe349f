"""Saves and restores the owner, grants, indexes and options of a table or view that is created anew."""

from dataclasses import dataclass

from gate.model.table import TableName
from gate.sinks.sql.quoting import literal, qualified, quote
from registry.postgres import Connection

_GRANTS = """
SELECT CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END,
       g.privilege_type, acls.name, g.is_grantable
FROM (SELECT '', coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid = %(name)s::regclass
      UNION ALL
      SELECT attname::text, attacl FROM pg_attribute WHERE attrelid = %(name)s::regclass AND NOT attisdropped
     ) AS acls(name, acl), aclexplode(acls.acl) AS g
"""
_DEPENDENTS = """
SELECT 'constraint ' || conname FROM pg_constraint WHERE conrelid = %(name)s::regclass AND contype <> 'n'
UNION SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = %(name)s::regclass AND NOT tgisinternal
UNION SELECT 'rule ' || rulename FROM pg_rewrite WHERE ev_class = %(name)s::regclass AND rulename <> '_RETURN'
UNION SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = %(name)s::regclass
UNION SELECT 'row security' FROM pg_class WHERE oid = %(name)s::regclass AND relrowsecurity
UNION SELECT 'partitioning' FROM pg_class WHERE oid = %(name)s::regclass AND (relkind = 'p' OR relispartition)
UNION SELECT 'place in publication ' || pubname
      FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid WHERE prrelid = %(name)s::regclass
ORDER BY 1
"""


@dataclass(frozen=True)
class TableAttributes:
    """What users have set on a table or a view.

    A grant is (role, privilege, column or "", grantable). `dependents` names the objects that cannot be
    restored.
    """

    owner: str
    comment: str | None
    options: list[str]
    grants: set[tuple[str, str, str, bool]]
    indexes: list[str]
    dependents: list[str]


def read(connection: Connection, relation: TableName) -> TableAttributes:
    name = {"name": qualified("postgres", relation)}
    [(owner, comment, options, indexes)] = connection.execute(
        "SELECT relowner::regrole::text, obj_description(c.oid, 'pg_class'), coalesce(reloptions, '{}'),"
        " ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid)"
        " FROM pg_class c WHERE c.oid = %(name)s::regclass",
        name,
    )
    grants = set(connection.execute(_GRANTS, name))
    dependents = [dependent for (dependent,) in connection.execute(_DEPENDENTS, name)]
    return TableAttributes(owner, comment, options, grants, indexes, dependents)


def restore(
    connection: Connection, kind: str, relation: TableName, old: TableAttributes, columns: set[str]
) -> None:
    """Give a new TABLE or VIEW the old one's attributes, except grants on columns not in `columns`."""
    name, new = qualified("postgres", relation), read(connection, relation)
    if new.owner != old.owner:
        connection.execute(f"ALTER {kind} {name} OWNER TO {old.owner}")
        new = read(connection, relation)
    statements = [index for index in old.indexes if index not in new.indexes]
    if new.comment != old.comment:
        statements.append(f"COMMENT ON {kind} {name} IS {literal('postgres', old.comment)}")
    for option in sorted(set(old.options) - set(new.options)):
        key, _, value = option.partition("=")
        statements.append(f"ALTER {kind} {name} SET ({key} = {literal('postgres', value)})")
    for role, privilege, column, _ in new.grants - old.grants:
        statements.append(f"REVOKE {privilege}{_on(column)} ON {name} FROM {role}")
    for role, privilege, column, grantable in old.grants - new.grants:
        if not column or column in columns:
            option = " WITH GRANT OPTION" if grantable else ""
            statements.append(f"GRANT {privilege}{_on(column)} ON {name} TO {role}{option}")
    for statement in statements:
        connection.execute(statement)


def _on(column: str) -> str:
    return f" ({quote('postgres', column)})" if column else ""

"""Follows each column of a SELECT back to the tables that it reads, without knowing those tables' columns.

Where SQL leaves a doubt, as with a PIVOT over `select *`, every column counts as used.
"""

from collections.abc import Iterable
from itertools import takewhile

import sqlglot
from msgspec.structs import replace
from sqlglot import exp

from gate.dbt.scopes import Named, Scopes, Uses, all_uses, column_uses, possible_uses, resolve
from gate.dbt.usage import EVERY_COLUMN, Star, Usage, Use

_ANY_TABLE = Star("")  # Stands for the columns of a table function, which are not known.
_NOT_CONDITIONS = ("expressions", "from_", "with_", "joins", "laterals", "order")
# The adapters whose dialect has another name in sqlglot.
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "mariadb": "mysql"}


def read_sql(sql: str, adapter: str, uncompiled: Iterable[str] = ()) -> Usage:
    """Follow a query. The `uncompiled` words are in SQL that is not shown, so any may name a column."""
    dialect = _DIALECTS.get(adapter, adapter)
    try:
        parsed = sqlglot.parse(sql, read=dialect if sqlglot.Dialect.get(dialect) else None)
        [statement] = (each for each in parsed if each and not isinstance(each, exp.Semicolon))
        reader = _Reader(uncompiled)
        usage = reader.query(statement, {}, ())
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        return Usage(unknown="its SQL cannot be parsed")
    stars = tuple(each for each in usage.stars if each.table)
    return replace(usage, stars=stars, tables=frozenset(reader.tables))


class _Reader:
    def __init__(self, uncompiled: Iterable[str]) -> None:
        self.tables: set[str] = set()
        self._uncompiled = tuple(uncompiled)

    def query(self, node: exp.Expr, ctes: Named, outer: Scopes) -> Usage:
        ctes = self._with(node, ctes, outer)
        match node:
            case exp.Select():
                return self._select(node, ctes, outer)
            case exp.SetOperation():
                usage = _combined(node, *(self.query(each, ctes, outer) for each in (node.left, node.right)))
            case exp.Subquery() | exp.Paren():
                usage = self.query(node.this, ctes, outer)
            case exp.Values() | exp.Table():
                usage = self._source(node, ctes, outer)
            case _:
                raise ValueError("not a query")
        order = self._uses(node.args.get("order"), ctes, ({"": usage}, *outer))
        order |= _by_position(node.args.get("order"), usage)
        return replace(usage, conditions=usage.conditions | order)

    def _with(self, node: exp.Expr, ctes: Named, outer: Scopes) -> Named:
        for cte in clause.expressions if (clause := node.args.get("with_")) else ():
            name = cte.alias.lower()
            is_recursive = node.args["with_"].args.get("recursive") and _reads(cte.this, name)
            usage = self.query(cte.this, {**ctes, name: Usage()} if is_recursive else ctes, outer)
            ctes = {**ctes, name: _aliased(_all_as_conditions(usage) if is_recursive else usage, cte)}
        return ctes

    def _select(self, node: exp.Select, ctes: Named, outer: Scopes) -> Usage:
        sources: dict[str, Usage] = {}
        first = [node.args["from_"].this] if node.args.get("from_") else []
        joined = self._join(
            [*first, *node.args.get("joins", ()), *node.args.get("laterals", ())], sources, ctes, outer
        )
        own = Usage()
        for projection in node.expressions:
            found = self._projection(projection, ctes, (sources, {"": replace(own, stars=())}, *outer))
            own = Usage(own.outputs + found.outputs, own.stars + found.stars)
        scopes = (sources, {"": replace(own, stars=())}, *outer)
        clauses = [each for key, each in node.args.items() if key not in _NOT_CONDITIONS]
        conditions = joined.union(
            self._uses(clauses, ctes, scopes), *(each.conditions for each in sources.values())
        )
        conditions |= _grouped(node, own)
        # An `unnest` among the outputs multiplies the rows.
        unnested = [each for each in node.expressions if _has_own(each, exp.UDTF)]
        conditions |= self._uses(unnested, ctes, scopes)
        conditions = conditions.union(*(possible_uses([word], scopes) for word in self._uncompiled))
        order = self._uses(node.args.get("order"), ctes, scopes) | _by_position(node.args.get("order"), own)
        distinct = node.args.get("distinct")
        if node.parent or node.args.get("limit") or (distinct and distinct.args.get("on")):
            return replace(own, conditions=conditions | order)
        # The final order changes no value, so nothing downstream depends on it.
        return Usage(own.outputs + (("", order),) * bool(order), own.stars, conditions)

    def _join(self, nodes: Iterable[exp.Expr], sources: dict[str, Usage], ctes: Named, outer: Scopes) -> Uses:
        """Add what is joined to the `sources`, and return the columns on which it is joined."""
        used: Uses = frozenset()
        for node in nodes:
            source = node.this if isinstance(node, exp.Join) else node
            if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table) and not source.alias:
                source = source.this  # Joins in parentheses.
            name = source.alias_or_name.lower()
            sources[name if name and name not in sources else f"{name} {len(sources)}"] = self._source(
                source, ctes, (sources, *outer)
            )
            used |= self._join(source.args.get("joins") or (), sources, ctes, outer)
            if isinstance(node, exp.Join):
                clauses = [each for key, each in node.args.items() if key not in ("this", "using")]
                used |= self._uses(clauses, ctes, (sources, *outer))
                takes_all = node.method == "NATURAL" or node.args.get("pivots")
                for each in sources.values():
                    using = (column_uses(each, key.name.lower()) for key in node.args.get("using") or ())
                    used = used.union(*using, all_uses(each) if takes_all else ())
        return used

    def _source(self, node: exp.Expr, ctes: Named, scopes: Scopes) -> Usage:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            name = f"{node.db}.{node.name}".removeprefix(".").lower()
            if name not in ctes:
                self.tables.add(name)
            usage = ctes[name] if name in ctes else Usage(stars=(Star(name),))
            if node.db:  # In BigQuery and Redshift, `FROM orders.items` may unnest a column.
                parts = [each.name.lower() for each in node.parts]
                if any(parts[0] in sources for sources in scopes):
                    usage = replace(usage, conditions=possible_uses(parts, scopes))
        elif isinstance(node, exp.Subquery | exp.Lateral) and isinstance(node.this, exp.Query):
            usage = self.query(node.this, ctes, scopes)
        else:
            arguments = [each for key, each in node.args.items() if key != "joins"]
            return Usage(stars=(_ANY_TABLE,), conditions=self._uses(arguments, ctes, scopes))
        if node.args.get("pivots"):
            return Usage(stars=(_ANY_TABLE,), conditions=all_uses(usage))
        return _aliased(usage, node)

    def _projection(self, node: exp.Expr, ctes: Named, scopes: Scopes) -> Usage:
        star = node.this if isinstance(node, exp.Column) else node
        table = node.table.lower() if isinstance(node, exp.Column) else ""
        if not isinstance(star, exp.Star) or (table and table not in scopes[0]):
            return Usage(((_output_name(node), self._uses(node, ctes, scopes)),))
        edits = [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]
        renamed = [each.this for each in star.args.get("rename") or ()]
        # With a dot, what is left out is a field, or the column of just one source.
        left_out = [each for each in star.args.get("except_") or () if not each.args.get("table")]
        gone = frozenset(each.alias_or_name.lower() for each in (*left_out, *edits, *renamed))
        sources = [scopes[0][table]] if table else list(scopes[0].values())
        kept = (output for each in sources for output in each.outputs if output[0] not in gone)
        edited = ((each.alias.lower(), self._uses(each, ctes, scopes)) for each in edits)
        stars = (Star(table, excluded | gone) for each in sources for table, excluded in each.stars)
        return Usage((*kept, *edited), tuple(stars))

    def _uses(self, nodes: object, ctes: Named, scopes: Scopes) -> Uses:
        """Return the columns behind an expression, or a list of expressions."""
        found: set[Use] = set()
        pending = [nodes]
        while pending:
            match node := pending.pop():
                case list():
                    pending += node
                case exp.Column(this=exp.Identifier() | exp.Star()):
                    found.update(resolve([each.name.lower() for each in node.parts], scopes))
                case exp.Lambda():  # In a function's arguments, sqlglot takes `column -> 'key'` for one.
                    found.update(*(possible_uses([each.name.lower()], scopes) for each in node.expressions))
                    pending.append(node.this)
                case exp.Dot() if parts := _leading_names(node):  # As in DuckDB's `name.upper()`.
                    found |= possible_uses(parts, scopes)
                    pending += node.iter_expressions()
                case exp.Exists(this=exp.Query() as query):
                    found |= self.query(query, ctes, scopes).conditions
                case exp.Query():
                    found |= all_uses(self.query(node, ctes, scopes))
                case exp.Table():  # As in DuckDB's UNPIVOT statement.
                    found |= all_uses(self._source(node, ctes, scopes))
                case exp.Count(this=exp.Star()):
                    pass
                case (
                    exp.Star()
                    | exp.Columns()
                    | exp.PositionalColumn()
                    | exp.DynamicIdentifier()
                    | exp.Parameter(this=exp.Literal())
                ):
                    found.update(*map(all_uses, scopes[0].values()) if scopes else ())
                case exp.Expr():
                    pending += node.iter_expressions()
        return frozenset(found)


def _output_name(node: exp.Expr) -> str:
    """Return an output's name, or `EVERY_COLUMN` if the database chooses it, or it may be several outputs."""
    if isinstance(node, exp.Cast | exp.Paren):
        return _output_name(node.this)
    is_named = isinstance(node, exp.Alias | exp.Column) and not _has_own(node, exp.Columns)
    return node.alias_or_name.lower() if is_named else EVERY_COLUMN


def _has_own(node: exp.Expr, kind: type[exp.Expr]) -> bool:
    """Tell whether an expression has a part of this kind, outside its subqueries."""
    return any(isinstance(each, kind) for each in node.walk(prune=lambda each: isinstance(each, exp.Query)))


def _leading_names(node: exp.Dot) -> list[str]:
    names = takewhile(lambda each: isinstance(each, exp.Identifier), node.flatten())
    return [each.name.lower() for each in names]


def _all_as_conditions(usage: Usage) -> Usage:
    return replace(usage, conditions=all_uses(usage))


def _aliased(usage: Usage, node: exp.Expr) -> Usage:
    """Rename outputs by position, as in `AS t (a, b)`. The positions of a table's columns are not known."""
    names = [each.lower() for each in node.alias_column_names]
    if names and usage.stars:
        return _all_as_conditions(usage)
    outputs = [(name, uses) for name, (_, uses) in zip(names, usage.outputs, strict=False)]
    return replace(usage, outputs=(*outputs, *usage.outputs[len(outputs) :]))


def _combined(node: exp.SetOperation, left: Usage, right: Usage) -> Usage:
    conditions = left.conditions | right.conditions
    if node.args.get("distinct") or not isinstance(node, exp.Union):
        conditions |= all_uses(left) | all_uses(right)
    if node.args.get("by_name"):
        return Usage(left.outputs + right.outputs, left.stars + right.stars, conditions)
    if left.stars or right.stars or len(left.outputs) != len(right.outputs):
        return replace(left, conditions=conditions | all_uses(right))
    pairs = zip(left.outputs, right.outputs, strict=True)
    return Usage(tuple((name, ours | theirs) for (name, ours), (_, theirs) in pairs), (), conditions)


def _grouped(node: exp.Select, own: Usage) -> Uses:
    """Return the columns that decide which rows are merged, where the query does not name them."""
    group, distinct = node.args.get("group"), node.args.get("distinct")
    if distinct and not distinct.args.get("on"):
        return all_uses(own)
    if group and group.args.get("all"):
        totals = {each.alias.lower() for each in node.expressions if _has_own(each, exp.AggFunc)}
        return all_uses(replace(own, outputs=tuple(each for each in own.outputs if each[0] not in totals)))
    return _by_position(group, own) | _by_position(distinct and distinct.args["on"], own)


def _by_position(clause: exp.Expr | None, own: Usage) -> Uses:
    lists = (
        exp.Order | exp.Group | exp.Ordered | exp.Tuple | exp.Paren | exp.Rollup | exp.Cube | exp.GroupingSets
    )
    keys = list(clause.walk(prune=lambda each: not isinstance(each, lists))) if clause else []
    positions = [each.to_py() for each in keys if each.is_int]
    if (positions and own.stars) or any(isinstance(each, exp.Var) and each.name == "ALL" for each in keys):
        return all_uses(own)
    return frozenset[Use]().union(*(uses for at, (_, uses) in enumerate(own.outputs, 1) if at in positions))


def _reads(query: exp.Expr, name: str) -> bool:
    return any(not each.db and each.name.lower() == name for each in query.find_all(exp.Table))

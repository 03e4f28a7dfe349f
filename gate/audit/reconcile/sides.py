"""Works out which columns of the two tables are compared, and which are not (pure)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from gate.audit.contracts import Contract
from gate.audit.expectations import Expected, from_contract, from_table
from gate.audit.findings import differences
from gate.audit.reconcile.current import converted_columns, sides_of_current
from gate.audit.reconcile.history import Scd2Columns
from gate.audit.reconcile.pairing import ColumnPair, Side
from gate.audit.target import Target
from gate.model.columns import item_type
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.rules import Rules
from registry.errors import InputError
from registry.formats.sql_types import UNBOUNDED
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Integer, Type
from registry.wording import suggestion_or_list


@dataclass(frozen=True)
class ReconcileRequest:
    """What to reconcile. `null_as` replaces nulls. Breaking drift `halts` it.

    The source's columns serve as a missing `contract`, and complete a partial one.
    """

    source: Target
    target: Target
    rules: Rules
    contract: Contract | None = None
    key: Sequence[str] = ()
    history: Scd2Columns | None = None
    null_as: Mapping[str, str] = field(default_factory=dict)
    locked: bool = False
    ignored: Sequence[str] = ()
    halts: bool = True


def sides_of(request: ReconcileRequest, source: LiveTable, target: LiveTable) -> tuple[Side, Side]:
    contract, history = request.contract, request.history
    ignored = _ignored(request, source, target)
    if request.target.is_current and request.target.state:
        skipped = ignored | converted_columns(request.target.state)
        return sides_of_current((request.source, request.target), source, target, skipped)
    undeclared = _undeclared(contract, source, request.source)
    promised = {path: each.type for path, each in fields_by_path(contract.as_sql).items()} if contract else {}

    def side(label: str, end: Target, table: LiveTable) -> Side:
        declared = from_contract(contract, table, end.state) if contract else from_table(undeclared, table)
        columns = list(declared.columns)
        if contract:
            taken = {each.name for each in columns}
            rest = replace(table, columns=tuple(each for each in table.columns if each.name not in taken))
            columns += from_table(undeclared, rest).columns
        live = table.by_name
        if history and label == "source" and history.valid_from not in live:
            columns = [each for each in columns if each.name not in history.columns or each.name in live]
        left_out = {each.name for each in (*columns, *table.columns) if each.name.lower() in ignored}
        kept = (
            _any_width(c, live.get(c.name), promised.get(c.field_path))
            for c in columns
            if c.name not in left_out
        )
        expected = Expected(tuple(kept), ignored=declared.ignored | left_out)
        return Side(label, end, table, expected, differences(expected, table.columns))

    return side("source", request.source, source), side("target", request.target, target)


def not_compared(
    request: ReconcileRequest, side: Side, pairs: Sequence[ColumnPair]
) -> Iterator[dict[str, str]]:
    """Yield each of a side's columns whose values no check reads, with the reason."""
    read = {getattr(pair, side.label).name for pair in pairs}
    read |= {each.name for each in side.texts.values()}
    periods = map(side.column, request.history.columns if request.history else ())
    read |= {each.name for each in periods if each}
    expected = {each.name for each in side.expected.columns}
    for column in (each for each in side.table.data_columns if each.name not in read):
        reason = "the other table lacks it"
        if (
            request.target.is_current
            and request.target.state
            and column.name.lower() in converted_columns(request.target.state)
        ):
            reason = "an approval converts its values"
        elif column.name in side.expected.ignored:
            reason = "--ignore names it"
        elif column.name not in expected and request.contract and request.contract.schema.complete:
            reason = "the contract lacks it"
        yield {"side": side.label, "column": column.name, "reason": reason}


def _ignored(request: ReconcileRequest, *tables: LiveTable) -> set[str]:
    """Return the names of the columns to leave out, in lower case."""
    names = {column.name.lower() for table in tables for column in table.columns}
    found = set()
    for given in request.ignored:
        name = given.lower() if given.lower() in names else given.lower().replace(".", "__")
        if name not in names:
            advice = suggestion_or_list(given, sorted(names), "Known")
            raise InputError(f"--ignore: neither table has a column `{given}`.{advice}")
        found.add(name)
    return found


def _undeclared(contract: Contract | None, source: LiveTable, end: Target) -> LiveTable:
    """Return the part of the source that serves as its own contract."""
    if contract is None:
        return source
    declared = {each.name for each in from_contract(contract, source, end.state).columns}
    rest = () if contract.schema.complete else (c for c in source.data_columns if c.name not in declared)
    return replace(source, columns=tuple(rest))


def _any_width(column: CatalogColumn, live: CatalogColumn | None, promised: Type | None) -> CatalogColumn:
    """Accept the live type where nobody has promised a width, since the values are compared exactly.

    That is any decimal for an unbounded one, and any integer for an integer that no contract declares.
    """
    if not (live and live.type and column.type):
        return column
    wanted, found = item_type(promised or column.type), item_type(live.type)
    fits = (wanted == UNBOUNDED and isinstance(found, Decimal)) or (
        promised is None and isinstance(wanted, Integer) and isinstance(found, Integer)
    )
    return replace(column, type=live.type) if fits and type(column.type) is type(live.type) else column

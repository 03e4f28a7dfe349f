"""Makes a consumer of each dbt model that reads one of a stream's tables or views. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from gate.config.errors import validated
from gate.config.settings import ModelSettings
from gate.config.streams import Stream
from gate.dbt.lineage import Lineage, spellings
from gate.dbt.manifest import Model
from gate.dbt.usage import EVERY_COLUMN, Usage
from gate.decide.state import StreamState
from gate.decide.views import views
from gate.model.consumer import Consumer, Downstream, FromDbt
from gate.model.current import CHANGE_COLUMNS
from gate.model.names import HEADER_PREFIX, KEY_PREFIX, view_name
from gate.model.shape import GATE_COLUMNS
from gate.model.table import TableName
from registry.drift.policies import find_policy
from registry.errors import InputError, located
from registry.model import paths

# Stands for any column that no model names.
_OTHER_COLUMN = "\0"


def with_models(state: StreamState, stream: Stream, lineage: Lineage | None) -> StreamState:
    """Return the state with these models as its consumers from dbt. A consumer in the config wins."""
    if lineage is None:
        return state
    own = [each for each in state.rules.consumers if not each.dbt]
    tables, names = dict(_tables(state, stream)), {each.name for each in own}
    readers = {model.name: (model, usage) for table in tables for model, usage in lineage.readers(table)}
    derived = [_consumer(*readers[name], tables, lineage) for name in sorted(readers.keys() - names)]
    rules = replace(state.rules, consumers=(*own, *derived), has_models=True)
    return state if rules == state.rules else replace(state, rules=rules)


def _tables(state: StreamState, stream: Stream) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each table and view of a stream, with the path behind each of its columns."""
    shape = state.shape
    by_name = {each.name: column.path for column in shape.columns for each in shape.physical(column)}
    planned = {each.name: each for each in views(state, stream.view_schema, stream.name)}
    named = [
        TableName(stream.view_schema, view_name(each, stream.name)) for each in stream.settings.consumers
    ]
    for name in (stream.table, *([state.rules.current.name] if state.rules.current else ()), *named):
        shown = (
            {each.published_as or each.name: by_name[each.name] for each in planned[name].columns}
            if name in planned
            else by_name
        )
        yield f"{name.schema}.{name.name}".lower(), {key.lower(): path for key, path in shown.items()}


def _consumer(
    model: Model, usage: Usage, tables: Mapping[str, Mapping[str, str]], lineage: Lineage
) -> Consumer:
    with located(f"The dbt model {model.name}", InputError):
        given = {"policy": model.settings} if isinstance(model.settings, str) else model.settings or {}
        settings = validated(ModelSettings, given, ("meta", "driftgate"))
        policy = find_policy(settings.policy, lineage.policies)
    everything, columns = None, defaultdict[str | None, set[tuple[str, str]]](set)
    for table, known in (
        (name, each) for name, each in tables.items() if usage.tables.intersection(spellings(name))
    ):
        for use in (each for each in usage.uses() if each.table in spellings(table)):
            if use.column == EVERY_COLUMN:
                everything = usage.unknown or _why_everything(usage, table)
                columns[None].add((table, _OTHER_COLUMN))
                for name, path in known.items():
                    columns[path].add((table, name))
            elif use.column in known:
                columns[known[use.column]].add((table, use.column))
            elif (use.is_certain or not known) and not _is_gate_column(use.column):  # It may land later.
                columns[paths.join(use.column.split("__"))].add((table, use.column))
    reads = () if everything else tuple(sorted(each for each in columns if each is not None))
    source = FromDbt(everything, tuple(_downstream(model, columns, lineage)))
    return Consumer(model.name, policy, reads, model.owner, settings.blocking, dbt=source)


def _is_gate_column(name: str) -> bool:
    own = (each.name for each in (*GATE_COLUMNS, *CHANGE_COLUMNS.values()))
    return name in own or name.startswith((KEY_PREFIX, HEADER_PREFIX))


def _why_everything(usage: Usage, table: str) -> str:
    if any(each.table in spellings(table) for each in usage.stars):
        return "its final `select *` passes on every column"
    return "its SQL does not show which columns it needs"


def _downstream(
    model: Model, columns: Mapping[str | None, set[tuple[str, str]]], lineage: Lineage
) -> Iterator[Downstream]:
    """Yield what lies downstream of each path. Paths with the same share an entry, and None is any other."""
    alike = defaultdict(list)
    for path, own in columns.items():
        found = [lineage.downstream(model, *each) for each in own]
        models, exposures = (
            tuple(sorted({name for each in found for name in each[side]})) for side in (0, 1)
        )
        if models or exposures:
            alike[models, exposures].append(path)
    for (models, exposures), shared in sorted(alike.items()):
        yield Downstream(
            tuple(sorted(each for each in shared if each is not None)), models, exposures, None in shared
        )

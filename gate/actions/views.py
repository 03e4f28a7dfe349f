"""Words a stream's published views as DDL for another engine."""

from gate.config.streams import Stream
from gate.model.table import TableName
from gate.services import Services
from gate.sinks.sql.engine_casts import EngineCasts
from gate.sinks.sql.views import create_view
from registry.errors import InputError


def view_ddl(services: Services, stream: Stream, dialect: str) -> dict[TableName, str]:
    """Return the statement that creates each view, as last applied."""
    views = services.sink.stored_views(stream.table)
    if not views:
        raise InputError(
            f"Stream {stream.name} has no published views. Give it a `contract` and `consumers`,"
            " then run `driftgate apply`."
        )
    return {view.name: create_view(EngineCasts(dialect), stream.table, view) for view in views}

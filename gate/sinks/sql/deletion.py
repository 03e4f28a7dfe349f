"""Words the deletion of the rows at some places."""

from gate.model.table import TableName
from gate.sinks.sql.quoting import qualified


def delete_at(dialect: str, table: TableName, places: str) -> str:
    """Return the statement. `places` is SQL for a table with the columns of `PLACES`."""
    return (
        f"DELETE FROM {qualified(dialect, table)} AS t USING {places} AS d"
        " WHERE t._partition = d._partition AND t._offset = d._offset"
        " AND t._timestamp IS NOT DISTINCT FROM d._timestamp"
    )

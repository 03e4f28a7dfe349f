"""Quotes users' names and text for each SQL dialect."""

from gate.model.table import TableName

_BACKSLASHED = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


def quote(dialect: str, name: str) -> str:
    if dialect == "bigquery":
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
    mark = "`" if dialect == "spark" else '"'
    return mark + name.replace(mark, mark * 2) + mark


def qualified(dialect: str, table: TableName) -> str:
    return f"{quote(dialect, table.schema)}.{quote(dialect, table.name)}"


def literal(dialect: str, text: str | None) -> str:
    if text is None:
        return "NULL"
    if dialect == "spark":  # It would put a setting or an environment variable in the place of `${name}`.
        return "'" + text.translate(_BACKSLASHED).replace("${", "$\\{") + "'"
    if dialect not in ("duckdb", "postgres", "trino"):
        return "'" + text.translate(_BACKSLASHED) + "'"
    quoted = "'" + text.replace("'", "''") + "'"
    if dialect == "postgres" and "\\" in text:
        # An escape string reads the same whatever `standard_conforming_strings` says.
        return "E" + quoted.replace("\\", "\\\\")
    return quoted

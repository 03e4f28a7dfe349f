"""How the address of each kind of database begins."""

DUCKDB = "duckdb:///"
POSTGRES = ("postgresql://", "postgres://", "postgresql+psycopg://")

"""SQL in each dialect (types, DDL, casts and views), and the in-memory DuckDB that runs queries."""

"""The DuckDB sink: one file, which one process at a time may write."""

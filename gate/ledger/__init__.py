"""The gate's own database, and all SQL on it: stream state, holds, dead letters and the change log."""

"""The gate's own database: what each stream knows, its holds and dead letters, and the change log."""

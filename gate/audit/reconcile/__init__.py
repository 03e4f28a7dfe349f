"""Compares rows: of two tables, or of a topic with its table and dead letters."""

"""Parses JSON messages, and fits their values to column types."""

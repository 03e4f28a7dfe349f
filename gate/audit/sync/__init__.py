"""Brings a contract file up to its live table."""

"""Reads data files as messages."""

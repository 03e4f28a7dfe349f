"""Sorts a batch's messages into table rows and dead letters: split by schema, decide, decode."""

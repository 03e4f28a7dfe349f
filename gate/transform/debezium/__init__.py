"""Unwraps Debezium's change events, so that the gate judges and lands the row itself."""

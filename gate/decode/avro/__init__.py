"""Decodes Avro datums into Arrow columns."""

"""The JSON Schema format."""

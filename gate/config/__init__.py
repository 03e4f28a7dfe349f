"""Reads `driftgate.yml` into a `Config`, and resolves its streams."""

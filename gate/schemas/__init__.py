"""Looks up the schemas that messages and contracts name, and caches them."""

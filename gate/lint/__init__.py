"""Checks a project's config and contracts before they reach a running gate."""

"""Subjects, versions and their settings, kept in SQL."""

from registry.store.registry import Registry, Veto

__all__ = ["Registry", "Veto"]

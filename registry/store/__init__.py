"""Stores subjects, versions and their settings in SQL."""

from registry.store.registry import Registry, Veto

__all__ = ["Registry", "Veto"]

"""The events of the change log."""

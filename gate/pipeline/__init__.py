"""Takes one batch from messages to a commit. Start with `pipeline.py`."""

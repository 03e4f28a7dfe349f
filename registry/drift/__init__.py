"""Finds the changes between two schemas, and judges them by a policy. No I/O."""

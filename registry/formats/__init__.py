"""Reads each schema format into the common model. No I/O."""

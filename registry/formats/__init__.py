"""Readers from each schema format into the model. No I/O."""

"""Changes decoded values as approved mappings require. No I/O."""

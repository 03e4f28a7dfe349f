"""The value watch: finds values that drift while the schema stays the same. It does no I/O."""

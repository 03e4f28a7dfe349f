"""The value watch: drift that leaves the schema as it was. Only `watcher` does I/O."""

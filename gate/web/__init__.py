"""The HTTP server: thin routes over the registry and the gate."""

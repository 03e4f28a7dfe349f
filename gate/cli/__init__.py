"""The `driftgate` command. Each module parses, calls and renders; heavy imports wait until a command runs."""

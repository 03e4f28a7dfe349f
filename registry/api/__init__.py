"""The registry over HTTP: Confluent's routes, and two that show fields and differences."""

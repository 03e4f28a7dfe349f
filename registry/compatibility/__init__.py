"""Confluent's compatibility levels: whether a reader's schema can read a writer's data. No I/O."""

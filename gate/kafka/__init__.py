"""Kafka clients, topic metadata, offsets and lag. Nothing here decides what happens to a message."""

"""Kafka Connect's JSON, in which each message carries its schema: `{"schema": ..., "payload": ...}`."""

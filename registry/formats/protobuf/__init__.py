"""Protobuf schemas. They are compiled here, in memory, so that no schema can reach a file or native code."""

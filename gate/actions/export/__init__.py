"""Describes a stream in the formats of other tools."""

"""The work of each command that people and loaders run. Every change to a stream is one of its commits."""

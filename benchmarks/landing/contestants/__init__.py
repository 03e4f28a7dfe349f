"""The peers, each a program that takes a `Job`. Some run in an environment that has no Driftgate."""

"""Builds the first files of a project, for `driftgate init`."""

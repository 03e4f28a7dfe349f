"""The default of `timeouts.call_seconds`, for callers that have no config."""

CALL_SECONDS = 20.0

"""The two ways in which an operation fails without it being a bug."""


class DriftgateError(Exception):
    """An expected failure. Its message says what went wrong, where, and what to do next."""


class InputError(DriftgateError):
    """A config, schema, file or argument is wrong. Trying again will not help."""


class SchemaError(InputError):
    """A schema cannot be read."""


class UnavailableError(DriftgateError):
    """A service did not answer. This is never a verdict on the data: try again."""


def is_outage(http_status: int) -> bool:
    """Whether a reply says to try again, rather than that the request is wrong."""
    return http_status >= 500 or http_status in (408, 429)

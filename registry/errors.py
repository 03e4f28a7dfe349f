"""The errors that are not bugs: wrong input, and outages."""

from collections.abc import Iterator
from contextlib import contextmanager


class DriftgateError(Exception):
    """An expected failure. Its message says what went wrong, where, and what to do next."""


class InputError(DriftgateError):
    """A config, schema, file or argument is wrong. Trying again will not help."""


class SchemaError(InputError):
    """A schema cannot be read."""


class UnavailableError(DriftgateError):
    """A service did not answer. This is never a verdict on the data: try again."""


@contextmanager
def located(where: str, kind: type[InputError] = SchemaError) -> Iterator[None]:
    """Put `where`, such as a file's name, in front of the message of an error of this kind."""
    try:
        yield
    except kind as error:
        raise kind(f"{where}: {error}") from None


def is_outage(http_status: int) -> bool:
    """Return whether an HTTP status means "try again", and not that the request is wrong."""
    return http_status >= 500 or http_status in (408, 429)

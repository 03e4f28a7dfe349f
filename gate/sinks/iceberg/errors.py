"""Tells a catalog's refusals from its outages, and words both without a secret."""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote_plus, unquote

from pyiceberg import exceptions

from registry.errors import DriftgateError, InputError, UnavailableError
from registry.text import redacted

_CREDENTIALS = re.compile(r"\b(Bearer|Basic) [\w.~+/=-]{8,}")
_DENIED_BY_GLUE = ("AccessDeniedException", "UnrecognizedClientException", "InvalidSignatureException")
_INVALID_TO_GLUE = ("ValidationException", "InvalidInputException", "ResourceNumberLimitExceededException")
# PyArrow and libpq give these no class or code of their own.
_DENIED = re.compile(
    "AWS Error (ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH)"
    "|authentication failed|permission denied for"
)


class Refused(InputError):
    """The catalog or the object store has answered no, and will again until a person acts."""


class Denied(Refused):
    """The credentials are wrong, or lack a permission."""


def translated(error: Exception, what: str, secrets: Iterable[str]) -> DriftgateError:
    """Return the error to raise in the place of one from the `catalog` or the `warehouse`."""
    text = cause(error, secrets)
    status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
    response = getattr(error, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    is_denied = isinstance(error, exceptions.OAuthError) or _DENIED.search(f"{error} {error.__cause__}")
    if is_denied or status in (401, 403) or code in _DENIED_BY_GLUE:
        return Denied(f"The Iceberg {what} denies access: {text}. Check the credentials and their grants.")
    is_invalid = status in (400, 405, 406, 413, 422)
    if is_invalid or code in _INVALID_TO_GLUE or isinstance(error, NotImplementedError):
        return Refused(f"The Iceberg {what} refuses the request: {text}. Mend that in the {what}.")
    return UnavailableError(f"The Iceberg {what} cannot be used: {text}. Check it, then try again.")


def cause(error: Exception, secrets: Iterable[str]) -> str:
    """Return the first line of an error, without any spelling of the secrets."""
    spellings = sorted({each for secret in secrets for each in _spellings(secret)}, key=len, reverse=True)
    text = _CREDENTIALS.sub(r"\1 ***", redacted(str(error), spellings))
    return (text.strip().partition("\n")[0] or type(error).__name__)[:500].rstrip(".")


def _spellings(secret: str) -> Iterator[str]:
    # An OAuth credential is ID:SECRET, and its parts are sent apart.
    for each in (secret, secret.strip(), unquote(secret), secret.partition(":")[2]):
        escaped = repr(each.encode(errors="replace"))[2:-1]
        yield from (
            each,
            repr(each)[1:-1],
            escaped,
            json.dumps(each)[1:-1],
            quote_plus(each, errors="replace"),
        )

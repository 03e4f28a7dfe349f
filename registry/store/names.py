"""Parses and checks subject names and version numbers."""

import re

from registry.store.errors import Code, RegistryError
from registry.text import UNPRINTABLE

GLOBAL = ""
LATEST = -1
# Ids and version numbers are 32-bit integers on the wire.
MAX_NUMBER = 2**31 - 1
MAX_SUBJECT_LENGTH = 512

_UNPRINTABLE = re.compile(f"[{UNPRINTABLE}]")
_CONTEXT = re.compile(r":(\.[^:]*|\*)(?::|$)")


def parse_scope(text: str) -> str:
    """Return a subject or a subject prefix without its context. The default context alone is GLOBAL."""
    if _UNPRINTABLE.search(text) or len(text) > MAX_SUBJECT_LENGTH or text in ("__GLOBAL", "__EMPTY"):
        raise RegistryError(
            Code.INVALID_SUBJECT,
            f"The subject {text[:80]!r} is not valid. Use at most {MAX_SUBJECT_LENGTH} characters, "
            "no control character, and neither __GLOBAL nor __EMPTY.",
        )
    while context := _CONTEXT.match(text):
        if context[1] not in (".", "*"):
            raise unsupported_context(context[1])
        text = text[context.end() :]
    return text


def parse_subject(text: str) -> str:
    subject = parse_scope(text)
    if subject == GLOBAL:
        raise RegistryError(Code.INVALID_SUBJECT, "A subject needs a name, such as orders-value.")
    return subject


def parse_version(text: str) -> int:
    if text.lower() in ("latest", "-1"):
        return LATEST
    if re.fullmatch(r"[0-9]{1,10}", text) and 0 < int(text) <= MAX_NUMBER:
        return int(text)
    raise RegistryError(
        Code.INVALID_VERSION,
        f"The specified version {text[:80]!r} is not a valid version id. "
        f"Give a number from 1 to {MAX_NUMBER}, or 'latest'.",
    )


def unsupported_context(name: str) -> RegistryError:
    return RegistryError(
        Code.INVALID_SUBJECT,
        f"Contexts other than the default are not supported: {name!r}. "
        "Put a prefix in the subject's name, or run a second registry.",
    )

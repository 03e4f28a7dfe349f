"""Parses and checks subject names, contexts and version numbers.

A context is the prefix of its subjects' names, such as `:.staging:`. A scope is a subject or a context.
"""

import re

from registry.store.errors import Code, RegistryError
from registry.text import UNPRINTABLE

DEFAULT_CONTEXT = ""
# It has no subjects. Its settings hold wherever neither a subject nor its context has any.
GLOBAL_CONTEXT = ":.__GLOBAL:"
EVERY_CONTEXT = ":*:"
LATEST = -1
# Ids and version numbers are 32-bit integers on the wire.
MAX_NUMBER = 2**31 - 1
MAX_SUBJECT_LENGTH = 512

_UNPRINTABLE = re.compile(f"[{UNPRINTABLE}]")
_CONTEXT = re.compile(r":(\.[^:]*)(?::|$)")
_DEFAULT = re.compile(r"(?::[.*](?::|$))*")


def parse_scope(text: str) -> str:
    """Return a subject, a subject prefix or a context in its stored form, which omits the default context."""
    context, name = split_context(_DEFAULT.sub("", text, count=1))
    if _UNPRINTABLE.search(text) or len(text) > MAX_SUBJECT_LENGTH or name in ("__GLOBAL", "__EMPTY"):
        raise RegistryError(
            Code.INVALID_SUBJECT,
            f"The subject {text[:80]!r} is not valid. Use at most {MAX_SUBJECT_LENGTH} characters, "
            "no control character, and neither __GLOBAL nor __EMPTY.",
        )
    return context + name


def parse_subject(text: str) -> str:
    context, name = split_context(parse_scope(text))
    if not name:
        raise RegistryError(Code.INVALID_SUBJECT, "A subject needs a name, such as orders-value.")
    if context == GLOBAL_CONTEXT:
        raise RegistryError(Code.INVALID_SUBJECT, "The context .__GLOBAL has only settings. Choose another.")
    return context + name


def parse_context(text: str) -> str:
    """Return a context that is written as `staging`, `.staging` or `:.staging:`."""
    name = text.removeprefix(":").removesuffix(":").removeprefix(".")
    if ":" in name:
        raise RegistryError(Code.MALFORMED, f"The context {text[:80]!r} is not valid. Leave out the colon.")
    return parse_scope(f":.{name}:")


def split_context(scope: str) -> tuple[str, str]:
    """Split `:.staging:orders-value` into its context and its name. Either may be empty."""
    found = _CONTEXT.match(scope)
    return (f":{found[1]}:", scope[found.end() :]) if found else (DEFAULT_CONTEXT, scope)


def context_of(scope: str) -> str:
    return split_context(scope)[0]


def context_name(context: str) -> str:
    return context.strip(":") or "."


def qualified(text: str, context: str) -> str:
    """Put a subject that names no context in `context`, as references, aliases and paths do."""
    return text if text.startswith((":.", EVERY_CONTEXT)) else context + text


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

"""The registry's errors, with Confluent's error codes."""

from enum import IntEnum

from registry.errors import InputError


class Code(IntEnum):
    """Confluent's error code. Its first three digits are the HTTP status."""

    MALFORMED = 400
    UNAUTHENTICATED = 401
    FORBIDDEN = 40301
    SUBJECT_NOT_FOUND = 40401
    VERSION_NOT_FOUND = 40402
    SCHEMA_NOT_FOUND = 40403
    SUBJECT_SOFT_DELETED = 40404
    SUBJECT_NOT_SOFT_DELETED = 40405
    VERSION_SOFT_DELETED = 40406
    VERSION_NOT_SOFT_DELETED = 40407
    NO_SUBJECT_CONFIG = 40408
    NO_SUBJECT_MODE = 40409
    INCOMPATIBLE = 409
    BODY_TOO_LARGE = 413
    MEDIA_TYPE = 415
    INVALID_REQUEST = 422
    INVALID_SCHEMA = 42201
    INVALID_VERSION = 42202
    INVALID_LEVEL = 42203
    INVALID_MODE = 42204
    NOT_PERMITTED = 42205
    STILL_REFERENCED = 42206
    INVALID_SUBJECT = 42208
    SCHEMA_TOO_LARGE = 42209
    INVALID_RULE_SET = 42210
    CONTEXT_NOT_EMPTY = 42211
    INVALID_ASSOCIATION = 42212
    STORE = 50001

    @property
    def status(self) -> int:
        return int(str(self.value)[:3])


class RegistryError(InputError):
    """A refused request. Clients match the first words of some messages, so those are Confluent's."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def not_permitted(message: str) -> RegistryError:
    return RegistryError(Code.NOT_PERMITTED, message)


def subject_not_found(subject: str) -> RegistryError:
    return RegistryError(Code.SUBJECT_NOT_FOUND, f"Subject '{subject}' not found.")


def schema_not_found(which: object) -> RegistryError:
    return RegistryError(Code.SCHEMA_NOT_FOUND, f"Schema {which} not found.")


def version_not_found(subject: str, number: int) -> RegistryError:
    return RegistryError(Code.VERSION_NOT_FOUND, f"Version {number} not found in subject '{subject}'.")

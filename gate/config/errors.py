"""Turns a validation failure into the one config error that a person should fix first."""

import re
from collections.abc import Collection
from types import UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from registry.errors import InputError
from registry.wording import suggestion_or_list

Keys: TypeAlias = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_SIGN = re.compile("[:=]")
_CAUSES = {
    **dict.fromkeys(("model_type", "dict_type"), "expected `key: value` settings"),
    "list_type": "expected a list, such as [a, b]",
    "string_type": "expected text",
    "string_pattern_mismatch": "a name may hold no control character",
}


class ConfigError(InputError):
    """An error in the config, at the setting that `keys` lead to."""

    def __init__(self, keys: Keys, cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {cause}" if keys else cause)
        self.keys = keys


class UnknownKeyError(ConfigError):
    """A key that the config does not have, whatever its value."""


class PolicyError(ConfigError):
    """A policy that is invalid, or is named but not defined."""


def unknown_key(keys: Keys, known: Collection[str]) -> ConfigError:
    advice = suggestion_or_list(str(keys[-1]), known, "Known")
    return _glued(keys) or UnknownKeyError(keys, f"unknown key.{advice}")


def _glued(keys: Keys) -> ConfigError | None:
    """Return an error if a key includes its value, as in `{token:abc}`, without showing the value."""
    key, *value = _SIGN.split(str(keys[-1]), maxsplit=1)
    advice = "write `key: value`, with a space after the colon."
    return ConfigError((*keys[:-1], key), advice) if value else None


def validated(model: type[Model], document: Any, within: Keys = ()) -> Model:
    """Validate the part of the config that `within` leads to, and raise its most telling error."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # Not chained: pydantic's own text quotes the input, which may be a secret.
        raise _explain(error, model, within) from None


def _explain(failure: ValidationError, model: type[BaseModel], within: Keys) -> ConfigError:
    errors = failure.errors()
    error = min(errors, key=_rank)
    inner, known = _locate(error["loc"], model)
    keys = (*within, *inner)
    if error["type"] == "extra_forbidden":
        return unknown_key(keys, known)
    if error["type"] == "missing":
        return ConfigError(keys, "this key is required.")
    if error["input"] is None and (glued := _glued(keys)):
        return glued
    causes = dict.fromkeys(_cause(each) for each in errors if _locate(each["loc"], model)[0] == inner)
    return ConfigError(keys, f"{'; or: '.join(causes)}.")


def _rank(error: ErrorDetails) -> tuple[bool, bool, bool, int]:
    """Return a sort key that puts the most useful error first.

    An unknown key leads, since a misspelling also makes the right key look missing. `defaults` goes before
    the streams, which repeat its errors. Of a setting's forms, the one that validated deepest was meant.
    """
    kind, location = error["type"], error["loc"]
    return kind != "extra_forbidden", location[:1] != ("defaults",), kind != "missing", -len(location)


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return "expected text, so put quotes around it"
    return _CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ").rstrip(".")


def _locate(location: Keys, annotation: Any) -> tuple[Keys, list[str]]:
    """Translate pydantic's error location into config keys, and list the valid keys at the last level."""
    keys: list[str | int] = []
    known: list[str] = []
    for step in location:
        options = [each for each in get_args(annotation) if each is not type(None)]
        if get_origin(annotation) in (Union, UnionType):
            # This step names the alternative that was tried, not a key.
            annotation = next((each for each in options if getattr(each, "__name__", "") == step), None)
            continue
        keys.append(step)
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            known = list(annotation.model_fields)
            annotation = annotation.model_fields[str(step)].annotation if step in known else None
        else:
            annotation = options[-1] if options else None
    return tuple(keys), known

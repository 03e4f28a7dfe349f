"""Words a validation failure as the one mistake that a person should mend first."""

import difflib
from collections.abc import Collection
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError


def suggestion(wrong: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(wrong, known, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else f"Known: {', '.join(known) or 'none'}."


def explain(failure: ValidationError, model: type[BaseModel]) -> str:
    """An unknown key comes first, since a misspelling also makes the right key look missing."""
    errors = failure.errors()
    error = min(errors, key=lambda each: (each["type"] != "extra_forbidden", each["type"] != "missing"))
    place, known = _locate(error["loc"], model)
    if error["type"] == "extra_forbidden":
        return f"{place}: unknown key. {suggestion(str(error['loc'][-1]), known)}"
    if error["type"] == "missing":
        return f"{place}: this key is required."
    causes = dict.fromkeys(
        each["msg"].removeprefix("Value error, ").rstrip(".")
        for each in errors
        if _locate(each["loc"], model)[0] == place
    )
    return f"{place}: {'; or: '.join(causes)}."


def _locate(location: tuple[int | str, ...], annotation: Any) -> tuple[str, list[str]]:
    """The dotted key that pydantic's location stands for, and the keys known beside it."""
    keys: list[str] = []
    known: list[str] = []
    for step in location:
        options = [each for each in get_args(annotation) if each is not type(None)]
        if get_origin(annotation) in (Union, UnionType):
            # This step names the alternative that was tried, not a key.
            annotation = next((each for each in options if getattr(each, "__name__", "") == step), None)
            continue
        keys.append(str(step))
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            known = list(annotation.model_fields)
            annotation = annotation.model_fields[str(step)].annotation if step in known else None
        else:
            annotation = options[-1] if options else None
    return ".".join(keys), known

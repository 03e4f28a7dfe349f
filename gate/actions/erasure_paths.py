"""Finds the fields that an erasure's paths stand for, and refuses a path that a stream does not have."""

from gate.actions.erase import count_erasure
from gate.actions.erasure_request import Request
from gate.config.streams import Stream
from gate.model.selectors import as_column_name, is_beside_value, selector_of
from gate.services import Services
from registry.errors import InputError
from registry.model import paths
from registry.wording import suggestion_or_list


def meant_paths(services: Services, stream: Stream, request: Request) -> dict[str, list[str]]:
    """Return the fields that each path stands for: its own, or else that of the column with its name.

    Raise `InputError` for a path that neither a stream nor its types have, not even in a dead letter.
    """
    states = [state for each in services.with_types(stream) if (state := services.snapshot(each).state)]
    known = {
        path for state in states for path in (*state.shape.by_path, *state.omitted, *state.rules.protect)
    }
    columns = [each for state in states for each in state.shape.columns if each.path != paths.ROOT]

    def is_known(path: str) -> bool:
        return is_beside_value(path) or any(s.is_about(each, [path]) for s in states for each in known)

    def is_stored(path: str, values: set[str]) -> bool:
        return any(each.matched for each in count_erasure(services, stream, {path: values}))

    def meant(path: str, values: set[str]) -> list[str]:
        selector = selector_of(path)
        if any(selector_of(each.path) == selector for each in columns):
            return [path]
        if named := {each.path for each in columns if (each.name.casefold(),) == selector}:
            return sorted(named)
        nested = as_column_name(selector)
        readings = [path] if nested == selector else [path, paths.join([str(each) for each in nested])]
        found = [each for each in readings if not known or is_known(each)]
        if found := found or [each for each in readings if is_stored(each, values)]:
            return found
        advice = suggestion_or_list(path, known, "Its fields")
        raise InputError(f"Stream {stream.name} has no field `{path}`, so nothing was erased.{advice}")

    return {path: meant(path, values) for path, values in request.items()}

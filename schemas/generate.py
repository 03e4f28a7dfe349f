"""Writes the JSON Schemas in this folder from the models that they describe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from gate.changelog.events import Event
from gate.config.settings import Mode, Settings
from gate.sinks.open import BACKENDS
from registry.drift.kinds import Kind, Verdict
from registry.drift.policies import DIRECTION

_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}


def config_schema() -> dict[str, Any]:
    """The settings as they are written: `${NAME}` may be any value, and a stream or consumer may be bare."""
    schema = Settings.model_json_schema()
    _describe_addresses(schema)
    for section in (schema, *schema["$defs"].values()):
        section["properties"] = {key: _as_written(each) for key, each in section["properties"].items()}
    kinds = {str(kind): {"$ref": "#/$defs/Verdict"} for kind in Kind}
    others = {"extends": {"type": "string"}, "direction": {"const": DIRECTION}}
    policy = {"properties": others | kinds, "additionalProperties": False}
    schema["properties"]["policies"] = _names_to({"type": "object", **policy})
    schema["properties"]["streams"] = _names_to({"$ref": "#/$defs/StreamSettings"}, {"type": "null"})
    consumers = _names_to({"$ref": "#/$defs/ConsumerSettings"}, {"type": "null"})
    schema["$defs"]["StreamSettings"]["properties"]["consumers"] = consumers
    for name in ("Checks", "ColumnChecks"):  # One word may stand for all the checks.
        schema["$defs"][name] = {"anyOf": [schema["$defs"][name], {"enum": list(get_args(Mode))}]}
    schema["$defs"]["Verdict"] = {"enum": list(map(str, Verdict))}
    return {"$schema": _DRAFT, **schema, "title": "driftgate.yml"}


def _describe_addresses(schema: dict[str, Any]) -> None:
    """Replace the bare mapping that the config takes for a warehouse with each backend's own settings."""
    models = [backend.settings for backend in BACKENDS.values() if backend.settings]
    definitions = schema["$defs"] | {model.__name__: model.model_json_schema() for model in models}
    schema["$defs"] = dict(sorted(definitions.items()))
    for address in (schema["properties"]["landing"], definitions["WatchedTable"]["properties"]["db"]):
        address["anyOf"][1:2] = [{"$ref": f"#/$defs/{model.__name__}"} for model in models]


def _as_written(setting: dict[str, Any]) -> dict[str, Any]:
    setting = {key: value for key, value in setting.items() if key != "title"}
    if "$ref" in setting or setting.get("type") in ("object", "array"):
        return {key: value for key, value in setting.items() if key != "default"}
    if setting.get("type") == "string" and "enum" not in setting:
        return setting
    notes = {key: setting.pop(key) for key in ("default", "description") if key in setting}
    return {"anyOf": [*setting.get("anyOf", [setting]), _VARIABLE], **notes}


def _names_to(*forms: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": {"anyOf": list(forms)}}


def event_schema() -> dict[str, Any]:
    """A published event. It has every key but `downstream`, and later releases may add more."""
    schema = Event.model_json_schema(mode="serialization")
    schema["properties"] = {
        name: {key: value for key, value in each.items() if key not in ("title", "default")}
        for name, each in schema["properties"].items()
    }
    schema["required"] = [name for name in schema["properties"] if name != "downstream"]
    schema["properties"]["truncated"] = {
        "const": True,
        "description": "The event was too large for the topic, so `changes`, `ddl` and `plan` are empty.",
    }
    return {"$schema": _DRAFT, **schema, "title": "Driftgate event"}


SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {
    "driftgate.schema.json": config_schema,
    "event.schema.json": event_schema,
}

if __name__ == "__main__":
    for name, build in SCHEMAS.items():
        Path(__file__).with_name(name).write_text(json.dumps(build(), indent=2) + "\n")

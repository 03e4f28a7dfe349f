"""Writes the JSON Schemas in this folder from the models that they describe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from gate.settings import Mode, Settings
from registry.drift.kinds import Kind
from registry.drift.policies import Verdict

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}


def config_schema() -> dict[str, Any]:
    """The settings as they are written: `${NAME}` may be any value, and a stream or consumer may be bare."""
    schema = Settings.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section["properties"] = {key: _as_written(each) for key, each in section["properties"].items()}
    kinds = {str(kind): {"$ref": "#/$defs/Verdict"} for kind in Kind}
    policy = {"properties": {"extends": {"type": "string"}, **kinds}, "additionalProperties": False}
    schema["properties"]["policies"] = _names_to({"type": "object", **policy})
    schema["properties"]["streams"] = _names_to({"$ref": "#/$defs/StreamSettings"}, {"type": "null"})
    consumers = _names_to({"$ref": "#/$defs/ConsumerSettings"}, {"type": "null"})
    schema["$defs"]["StreamSettings"]["properties"]["consumers"] = consumers
    for name in ("Checks", "ColumnChecks"):  # One word may stand for all the checks.
        schema["$defs"][name] = {"anyOf": [schema["$defs"][name], {"enum": list(get_args(Mode))}]}
    schema["$defs"]["Verdict"] = {"enum": list(map(str, Verdict))}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "driftgate.yml"}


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


SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {"driftgate.schema.json": config_schema}

if __name__ == "__main__":
    for name, build in SCHEMAS.items():
        Path(__file__).with_name(name).write_text(json.dumps(build(), indent=2) + "\n")

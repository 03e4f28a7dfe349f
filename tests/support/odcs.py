"""Builds ODCS contracts, and validates them against the standard's own JSON Schema."""

import json
from functools import cache
from importlib.resources import files

import jsonschema_rs


def contract(*properties, top=None, **keys):
    """A contract with the one object `orders`, which has these properties and keys."""
    about = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "shop", "version": "1.0.0"}
    return about | {"schema": [{"name": "orders", "properties": list(properties), **keys}]} | (top or {})


def prop(name, logical=None, physical=None, /, **keys):
    typed = {"name": name, "logicalType": logical, "physicalType": physical}
    return {key: value for key, value in typed.items() if value is not None} | keys


def custom(**values):
    return {"customProperties": [{"property": name, "value": value} for name, value in values.items()]}


def options(**values):
    return {"logicalTypeOptions": values}


@cache
def standard():
    return jsonschema_rs.validator_for(
        json.loads((files("open_data_contract_standard") / "schema.json").read_bytes())
    )

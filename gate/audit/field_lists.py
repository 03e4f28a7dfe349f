"""Writes a schema as a field list, the YAML form of a contract (pure)."""

import json
from typing import Any

import yaml

from gate.model.live_table import with_sql_names
from registry.formats.editor import enum_values
from registry.model.schema import Schema
from registry.model.types import Field, Integer, List, Map, Record, Recursion, Type, Union, describe

_NEVER_WRAPPED = 10**9


def field_list_text(name: str, schema: Schema) -> str:
    top = {"schema_id": name, "version": "v1"} | ({} if schema.complete else {"completeness": "partial"})
    lines = [f"{key}: {inline(value)}" for key, value in top.items()]
    return "\n".join([*lines, *_fields(field_node(schema.root).get("fields", {}), ""), ""])


def field_node(field: Field) -> dict[str, Any]:
    """Return a field's settings, without those that have their default value."""
    settings = {
        "required": False if not field.required else None,
        "nullable": field.nullable or None,
        "enum": enum_values(field),
        "aliases": list(field.aliases) or None,
        "deprecated": field.deprecated or None,
        "unit": field.unit,
        "meaning": field.meaning,
    }
    node = type_node(field.type) | {key: value for key, value in settings.items() if value is not None}
    return node if field.default is None else node | {"default": json.loads(field.default)}


def type_node(type_: Type) -> dict[str, Any]:
    match type_:
        case Record(fields):
            return {"type": "object", "fields": {each.name: field_node(each) for each in fields}}
        case List(item) if field_node(item).keys() != {"type", "nullable"}:
            return {"type": "array", "items": field_node(item)}
        case _:
            return {"type": _spelled(type_)}


def inline(value: Any) -> str:
    """Write YAML on one line. Text is quoted if any version of YAML would read it as something else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=_NEVER_WRAPPED)
    if plain == f"[{value}]\n" and (value[0].isalpha() or value[0] == "_") and value.isprintable():
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=_NEVER_WRAPPED).rstrip("\n")


def _fields(nodes: dict[str, dict[str, Any]], indent: str) -> list[str]:
    lines = [f"{indent}fields:{'' if nodes else ' {}'}"]
    for name, node in nodes.items():
        if "fields" in node:
            lines.append(f"{indent}  {inline(name)}:")
            lines += [f"{indent}    {key}: {inline(value)}" for key, value in node.items() if key != "fields"]
            lines += _fields(node["fields"], f"{indent}    ")
        else:
            lines.append(f"{indent}  {inline(name)}: {inline(node)}")
    return lines


def _spelled(type_: Type) -> str:
    match type_:
        case Integer(8):
            return "tinyint"  # `int8` is eight bytes.
        case List(item):
            return f"list<{_spelled(item.type)}>"
        case Map(value):
            return f"map<{_spelled(value.type)}>"
        case Record() | Union() | Recursion():
            return "json"
        case _:
            return with_sql_names(describe(type_))

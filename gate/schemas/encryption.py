"""Finds the fields that a version's rules tell producers to encrypt, and says so in their meanings."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import astuple, replace

from gate.model.encryption import CIPHERTEXT, as_ciphertext
from gate.model.semantics import outermost
from registry.formats.protobuf.format import PROTOBUF
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model.schema import Schema, rewrite, walk
from registry.model.types import Binary, Field, String

_INLINE_TAGS = "confluent:tags"


class EncryptedSource(SchemaSource, frozen=True):
    """A schema whose rules encrypt the whole payload, every field, or the fields with one of `tags`.

    `tagged_names` are the patterns of the field names to which the version's metadata gives such a tag.
    """

    whole_payload: bool = False
    every_field: bool = False
    tags: frozenset[str] = frozenset()
    tagged_names: tuple[str, ...] = ()


def with_rules(source: SchemaSource, version: Mapping[str, Any]) -> SchemaSource:
    """Add to a source what the `ruleSet` and `metadata` of a registry's answer say about encryption."""
    rule_set = version.get("ruleSet") or {}
    rules = [
        rule
        for rule in (*(rule_set.get("domainRules") or ()), *(rule_set.get("encodingRules") or ()))
        if not rule.get("disabled") and rule.get("mode") != "READ"
    ]
    of_fields = [rule.get("tags") or () for rule in rules if rule.get("type") == "ENCRYPT"]
    whole_payload = any(rule.get("type") == "ENCRYPT_PAYLOAD" for rule in rules)
    if not (of_fields or whole_payload):
        return source
    tags = frozenset(tag for each in of_fields for tag in each)
    by_name = (version.get("metadata") or {}).get("tags") or {}
    names = tuple(name for name, its_tags in by_name.items() if tags.intersection(its_tags))
    return EncryptedSource(*astuple(source), whole_payload, not all(of_fields), tags, names)  # type: ignore[call-arg]


def with_ciphertext_marked(schema: Schema, source: EncryptedSource) -> Schema:
    """Give each encrypted field the meaning of ciphertext. Only text and bytes can be encrypted."""
    tagged = _tagged_paths(source)
    texts = {
        outermost(path)
        for path, field in walk(schema.root)
        if isinstance(field.type, String | Binary) and field.enum is None
    }
    encrypted = texts if source.every_field else texts & tagged

    def marked(path: str, field: Field) -> Field:
        # Items and branches have their field's meaning, unless they state their own.
        is_marked = outermost(path) in encrypted and (field.meaning or path in encrypted)
        return replace(field, meaning=as_ciphertext(field.meaning)) if is_marked else field

    return rewrite(schema, marked)


def paths_with_tags(source: SchemaSource, tags: frozenset[str]) -> set[str]:
    """Return the paths of the fields to which a schema's own text gives one of these tags."""
    return _tagged_paths(EncryptedSource(source.schema_type, source.text, source.references, tags=tags))


def _tagged_paths(source: EncryptedSource) -> set[str]:
    """Return the paths of the tagged fields. Of JSON, it reads a copy in which tags are meanings."""

    if source.schema_type == PROTOBUF:
        from registry.formats.protobuf.reader import tagged_paths

        def is_tagged(name: str, tags: set[str]) -> bool:
            return bool(tags & source.tags) or _matches(name, source.tagged_names)

        return set(tagged_paths(source, is_tagged))

    def copied(text: str) -> str:
        return json.dumps(_with_tags_as_meanings(json.loads(text), source))

    references = tuple((name, copied(text)) for name, text in source.references)
    schema = read_source(SchemaSource(source.schema_type, copied(source.text), references))
    return {
        outermost(path)
        for path, field in walk(schema.root)
        if field.meaning == CIPHERTEXT
        or (source.schema_type == "JSON" and _matches(_json_name(path), source.tagged_names))
    }


def _with_tags_as_meanings(node: Any, source: EncryptedSource, namespace: str = "") -> Any:
    if isinstance(node, list):
        return [_with_tags_as_meanings(each, source, namespace) for each in node]
    if not isinstance(node, dict):
        return node
    record = None
    if source.schema_type == "AVRO" and isinstance(node.get("fields"), list):
        name, namespace = str(node.get("name")), node.get("namespace", namespace)
        record = name if "." in name or not namespace else f"{namespace}.{name}"
        namespace = record.rpartition(".")[0]
    copy = {key: _with_tags_as_meanings(value, source, namespace) for key, value in node.items()}
    tags = node.get(_INLINE_TAGS)
    tagged = [copy] if isinstance(tags, list) and source.tags.intersection(map(str, tags)) else []
    if record:
        fields = (each for each in copy["fields"] if isinstance(each, dict))
        tagged += [each for each in fields if _matches(f"{record}.{each.get('name')}", source.tagged_names)]
    for each in tagged:
        each.pop("x-meaning", None)
        each["meaning"] = CIPHERTEXT
    return copy


def _json_name(path: str) -> str:
    return "$." + path.replace("[]", "")


def _matches(name: str, patterns: Iterable[str]) -> bool:
    from confluent_kafka.schema_registry.wildcard_matcher import wildcard_match

    return any(wildcard_match(name, pattern) for pattern in patterns)

"""Decides when two schemas are the same, and which metadata and rules a new version gets. No I/O."""

import hashlib
import uuid
from functools import reduce

from registry.model.schema import digest
from registry.store.records import Config, Content, Metadata, Rule, RuleSet

VERSION_PROPERTY = "confluent:version"


def content_key(content: Content) -> str:
    """Return a key that equal contents share. It omits the recorded version number, which clients lack."""
    metadata = content.metadata or Metadata()
    properties = {name: value for name, value in metadata.properties.items() if name != VERSION_PROPERTY}
    bare = {"metadata": metadata.model_copy(update={"properties": properties})}
    return digest(content.model_copy(update=bare | {"rule_set": content.rule_set or RuleSet()}).to_json())


def confluent_guid(content: Content) -> str:
    """Compute a GUID as Confluent does, but for rule sets. It ignores the schema type, so it can clash."""
    parts = [content.text.encode()]
    for reference in content.references:
        parts += [reference.name.encode(), reference.subject.encode(), reference.version.to_bytes(4, "big")]
    if metadata := content.metadata:
        texts = [text for path, tags in sorted(metadata.tags.items()) for text in (path, *sorted(tags))]
        texts += [text for pair in sorted(metadata.properties.items()) for text in pair]
        parts += [b"\x01", *(text.encode() for text in (*texts, *sorted(metadata.sensitive)))]
    if content.rule_set:
        parts += [b"\x01", digest(content.rule_set.to_json()).encode()]
    return str(uuid.UUID(bytes=hashlib.md5(b"".join(parts), usedforsecurity=False).digest()))


def distinct_guid(content: Content, context: str) -> str:
    """Compute a GUID for a schema whose Confluent GUID already names another schema."""
    return str(uuid.UUID(digest([context, content.to_json()])[:32]))


def inherit(content: Content, latest: Content | None, config: Config) -> Content:
    """Fill omitted metadata and rules from the latest version, then apply the defaults and overrides."""
    metadata = content.metadata or (latest.metadata if latest else None)
    rule_set = content.rule_set or (latest.rule_set if latest else None)
    metadatas = [layer for layer in (config.default_metadata, metadata, config.override_metadata) if layer]
    rule_sets = [layer for layer in (config.default_rule_set, rule_set, config.override_rule_set) if layer]
    metadata = reduce(_merge_metadata, metadatas, Metadata()) if metadatas else None
    rule_set = reduce(_merge_rule_sets, rule_sets) if rule_sets else None
    return content.model_copy(update={"metadata": metadata, "rule_set": rule_set})


def property_of(content: Content, name: str) -> str | None:
    return content.metadata.properties.get(name) if content.metadata else None


def with_version_recorded(content: Content, number: int) -> Content:
    recorded = Metadata(properties={VERSION_PROPERTY: str(number)})
    return content.model_copy(update={"metadata": _merge_metadata(content.metadata or Metadata(), recorded)})


def _merge_metadata(under: Metadata, over: Metadata) -> Metadata:
    return Metadata(
        tags={path: sorted(set(tags)) for path, tags in (under.tags | over.tags).items()},
        properties=under.properties | over.properties,
        sensitive=sorted({*under.sensitive, *over.sensitive}),
    )


def _merge_rule_sets(under: RuleSet, over: RuleSet) -> RuleSet:
    def merge(lower: list[Rule], upper: list[Rule]) -> list[Rule]:
        replaced = {rule.name for rule in upper}
        return [rule for rule in lower if rule.name not in replaced] + upper

    return RuleSet(
        migration_rules=merge(under.migration_rules, over.migration_rules),
        domain_rules=merge(under.domain_rules, over.domain_rules),
        encoding_rules=merge(under.encoding_rules, over.encoding_rules),
        enable_at=over.enable_at or under.enable_at,
    )

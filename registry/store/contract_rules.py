"""Confluent's checks of what is sent beside a schema: the modes of its rules, and its reserved fields."""

from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model.schema import fields_by_path
from registry.store.errors import Code, RegistryError
from registry.store.identity import property_of
from registry.store.records import Content, RuleSet
from registry.wording import either

_RESERVED = "confluent:reserved"
_OF_MIGRATIONS = ("UPGRADE", "DOWNGRADE", "UPDOWN")
_OF_OTHERS = ("WRITE", "READ", "WRITEREAD")


def check_modes(rule_set: RuleSet | None) -> None:
    """Refuse a rule whose mode is not one of its sort's, since no client would run it."""
    rules = rule_set or RuleSet()
    for sort, listed, modes in (
        ("migration", rules.migration_rules, _OF_MIGRATIONS),
        ("domain", rules.domain_rules, _OF_OTHERS),
        ("encoding", rules.encoding_rules, _OF_OTHERS),
    ):
        for rule in (each for each in listed if each.mode not in (None, *modes)):
            problem = f"the {sort} rule {rule.name[:80]!r} has the mode {rule.mode}. Use {either(modes)}."
            raise RegistryError(Code.INVALID_RULE_SET, f"Invalid rule set: {problem}")


def reserved_field_problems(content: Content, source: SchemaSource, earlier: Content | None) -> list[str]:
    """Return what `validateFields` refuses: a field with a reserved name, and a name no longer reserved."""
    reserved = _reserved(content)
    used = reserved & fields_by_path(read_source(source)).keys() if reserved else set()
    dropped = _reserved(earlier) - reserved if earlier else set()
    return [
        *(
            f"A field conflicts with the reserved field {name}. Give it another name."
            for name in sorted(used)
        ),
        *(
            f"The new metadata has the reserved field {name} removed. Keep it in `{_RESERVED}`."
            for name in sorted(dropped)
        ),
    ]


def _reserved(content: Content) -> set[str]:
    return {name.strip() for name in (property_of(content, _RESERVED) or "").split(",")} - {""}

"""Lints a stream's `protect` against its contract: personal fields that it misses, and misspelt paths."""

from collections.abc import Iterator
from difflib import get_close_matches

from gate.lint.rules import Fault, LintRule
from gate.model.envelope import AFTER
from gate.model.protection import Protection
from gate.model.rules import Rules
from gate.model.selectors import covers, is_beside_value, selector_of
from gate.model.semantics import outermost
from gate.schemas.encryption import paths_with_tags
from registry.formats.odcs.rules import is_personal
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.schema import Schema, fields_by_path, walk

_PERSONAL = ("pii", "personal", "private", "sensitive")
_TAGS = frozenset(each for tag in _PERSONAL for each in (tag, tag.upper(), tag.title()))


def personal_faults(contract: Schema, source: SchemaSource | None, rules: Rules) -> Iterator[Fault]:
    protection, fields = Protection.of(rules.protect).in_schema(contract), fields_by_path(contract)
    tagged = paths_with_tags(source, _TAGS) if source else set()
    tagged |= {outermost(path) for path, field in walk(contract.root) if field.odcs and is_personal(field)}
    tagged |= {path.removeprefix(f"{AFTER}.") for path in tagged if rules.envelope}
    for path in sorted(tagged & fields.keys()):
        if not protection.touches(path):
            message = f"`{path}` is tagged as personal, and is not protected"
            advice = f"add `protect: {{{path}: hash}}`, or `drop` or `keep`"
            yield Fault(LintRule.UNPROTECTED_FIELD, message, advice, path, ("protect",))
    for path in (each for each in rules.protect if not is_beside_value(each)):
        is_known = any(covers(selector_of(path), selector_of(each)) for each in fields if each != paths.ROOT)
        if not is_known and (
            close := [
                each for each in get_close_matches(path, fields, cutoff=0.8) if not protection.touches(each)
            ]
        ):
            message = f"`protect` has `{path}`, which the contract has not"
            yield Fault(
                LintRule.UNMATCHED_PROTECT, message, f"did you mean `{close[0]}`?", setting=("protect", path)
            )

"""Tells when two field lists or ODCS contracts do not look like consecutive versions of one schema (pure)."""

from registry.documents import parse_document
from registry.files import detect_odcs, format_of
from registry.formats.field_list import read_lineage

CHECK_BASELINE = "check that these are the two versions that you mean to compare"


def lineage_warnings(old_text: str, new_text: str) -> list[str]:
    """Return the reasons to doubt that one valid schema is the right baseline for another."""
    if format_of(old_text) or format_of(new_text):  # A producer's schema does not say where it comes from.
        return []
    was, now = detect_odcs(old_text), detect_odcs(new_text)
    if was or now:
        ids = [each.contract.get("id") for each in (was, now) if each]
        return [f"the contract's `id` changes from {ids[0]} to {ids[-1]}"] * (ids[0] != ids[-1])
    old, new = (read_lineage(parse_document(text)) for text in (old_text, new_text))
    warnings = []
    if old.schema_id != new.schema_id:
        warnings.append(f"the `schema_id` changes from {old.schema_id} to {new.schema_id}")
    is_same_version = (old.version, old.parent_version) == (new.version, new.parent_version)
    if new.parent_version not in (None, old.version) and not is_same_version:
        warnings.append(f"the `parent_version` is {new.parent_version}, but the baseline is {old.version}")
    return warnings

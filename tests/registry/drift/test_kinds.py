import msgspec
import pytest

from registry.drift import policies
from registry.drift.kinds import KINDS, Kind, Verdict
from registry.drift.policies import BUILT_IN, Policy, build_policies

# The verdicts that release 0.1.0 stored for landing, strict and reconciliation.
RELEASED = """
    added_field non_breaking non_breaking non_breaking
    removed_optional review review breaking
    renamed review breaking breaking
    type_widened non_breaking breaking breaking
    precision_widened non_breaking breaking non_breaking
    scale_widened non_breaking breaking non_breaking
    integer_to_fractional non_breaking breaking breaking
    widened_to_string non_breaking breaking breaking
    optional_to_required non_breaking non_breaking non_breaking
    required_to_optional non_breaking breaking non_breaking
    nonnullable_to_nullable non_breaking breaking non_breaking
    nullable_to_nonnullable non_breaking non_breaking non_breaking
    enum_values_added non_breaking breaking review
    enum_values_removed non_breaking review review
    annotation_added non_breaking non_breaking non_breaking
    annotation_removed review review review
    default_changed non_breaking review review
    constraint_loosened non_breaking review review
    constraint_tightened non_breaking non_breaking non_breaking
    older_version non_breaking non_breaking review
"""


def test_every_kind_has_a_row():
    assert list(KINDS) == list(Kind)


@pytest.mark.parametrize("kind", Kind)
def test_a_row_uses_only_known_placeholders_and_options(kind):
    assert "{" not in KINDS[kind].phrase.format(before="a", after="b")
    assert set(KINDS[kind].mappings) <= {"convert", "new-column", "as-json", "rename", "same-meaning"}


@pytest.mark.parametrize(("column", "name"), [(1, "landing"), (2, "strict"), (3, "reconciliation")])
def test_a_policy_that_the_first_release_stored_is_not_edited(column, name):
    verdicts = {row[0]: row[column] for row in map(str.split, RELEASED.strip().splitlines())}
    stored = msgspec.convert({"name": name, "verdicts": verdicts}, Policy)
    assert stored.upgraded(BUILT_IN[name]) == BUILT_IN[name]


def mine(**settings):
    return build_policies({"mine": settings})["mine"]


@pytest.mark.parametrize(
    ("before", "after", "edited"),
    [
        ({"extends": "landing"}, {"extends": "landing"}, False),
        ({"renamed": "review"}, {"renamed": "review"}, False),
        ({"extends": "landing"}, {"extends": "strict"}, True),
        ({"extends": "landing"}, {"extends": "landing", "unit_changed": "review"}, True),
        ({"extends": "frozen"}, {"extends": "landing"}, True),
        ({"renamed": "review"}, {"renamed": "review", "older_version": "review"}, True),
    ],
)
def test_a_kind_from_a_later_release_is_not_an_edit(monkeypatch, before, after, edited):
    # `older_version` plays the kind that the stored policy's release did not have.
    monkeypatch.setattr(policies, "_FIRST_RELEASE", policies._FIRST_RELEASE - {Kind.OLDER_VERSION})
    verdicts = dict(mine(**before).verdicts)
    verdicts.pop(Kind.OLDER_VERSION, None)
    stored = Policy("mine", verdicts)
    assert stored.verdict(Kind.OLDER_VERSION) == Verdict.BREAKING
    assert (stored.upgraded(mine(**after)) != mine(**after)) == edited

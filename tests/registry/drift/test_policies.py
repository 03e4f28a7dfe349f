import pytest

from registry.drift.kinds import Kind, Verdict
from registry.drift.policies import BUILT_IN, Status, build_policies, find_policy, status_of, worst
from registry.errors import InputError

#  kind                  class        landing   strict    reconciliation
TABLE = """
added_field              additive     ok        ok        ok
removed_optional         destructive  review    review    breaking
removed_required         destructive  breaking  breaking  breaking
renamed                  ambiguous    review    breaking  breaking
type_widened             widening     ok        breaking  breaking
precision_widened        widening     ok        breaking  ok
scale_widened            widening     ok        breaking  ok
integer_to_fractional    widening     ok        breaking  breaking
widened_to_string        widening     ok        breaking  breaking
type_narrowed            destructive  breaking  breaking  breaking
scale_narrowed           destructive  breaking  breaking  breaking
timezone_changed         semantic     breaking  breaking  breaking
type_changed             destructive  breaking  breaking  breaking
optional_to_required     additive     ok        ok        ok
required_to_optional     widening     ok        breaking  ok
nonnullable_to_nullable  widening     ok        breaking  ok
nullable_to_nonnullable  additive     ok        ok        ok
enum_values_added        semantic     ok        breaking  review
enum_values_removed      semantic     ok        review    review
unit_changed             semantic     breaking  breaking  breaking
meaning_changed          semantic     breaking  breaking  breaking
annotation_added         additive     ok        ok        ok
annotation_removed       ambiguous    review    review    review
default_changed          semantic     ok        review    review
constraint_loosened      widening     ok        review    review
constraint_tightened     additive     ok        ok        ok
older_version            additive     ok        ok        review
renumbered               destructive  breaking  breaking  breaking
number_reused            destructive  breaking  breaking  breaking
"""
ROWS = {
    name: rest for name, *rest in map(str.split, TABLE.replace(" ok", " non_breaking").strip().splitlines())
}


def test_the_table_lists_every_kind():
    assert set(ROWS) == set(Kind)


@pytest.mark.parametrize("name", ROWS)
def test_built_in_verdicts(name):
    kind = Kind(name)
    verdicts = [
        BUILT_IN[policy].verdict(kind) for policy in ("landing", "strict", "reconciliation", "frozen")
    ]
    assert [kind.change_class, *verdicts] == [*ROWS[name], "breaking"]


def test_custom_policies_extend_each_other_in_any_order():
    policies = build_policies(
        {
            "child": {"extends": "tolerant", "renamed": "review", "added_field": "breaking"},
            "tolerant": {"extends": "strict", "enum_values_added": "non_breaking", "added_field": "review"},
        }
    )
    child = policies["child"]
    assert child.name == "child"
    assert child.verdict(Kind.RENAMED) == "review"
    assert child.verdict(Kind.ADDED_FIELD) == "breaking"
    assert child.verdict(Kind.ENUM_VALUES_ADDED) == "non_breaking"
    assert child.verdict(Kind.DEFAULT_CHANGED) == "review"
    assert policies["strict"].verdict(Kind.ENUM_VALUES_ADDED) == "breaking"


def test_a_policy_that_extends_nothing_refuses_what_it_does_not_list():
    policy = build_policies({"bare": {"added_field": "non_breaking"}})["bare"]
    assert [kind for kind in Kind if policy.verdict(kind) != "breaking"] == ["added_field"]


@pytest.mark.parametrize(
    ("custom", "message"),
    [
        ({"p": {"extends": "strcit"}}, "Did you mean `strict`"),
        ({"p": {"enum_value_added": "review"}}, "Did you mean `enum_values_added`"),
        ({"p": {"extend": "strict"}}, "Did you mean `extends`"),
        ({"p": {"renamed": "ok"}}, "`ok` is not a verdict for `renamed`. Use one of: non_breaking"),
        ({"p": {"renamed": ["review"]}}, "is not a verdict"),
        ({"p": {"extends": "q"}, "q": {"extends": "p"}}, "circle: p -> q -> p"),
        ({"strict": {}}, "`strict` is built in"),
        ({"p": "strict"}, "must map kinds to verdicts"),
    ],
)
def test_a_wrong_policy_is_explained(custom, message):
    with pytest.raises(InputError, match=message):
        build_policies(custom)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="landing, strict, reconciliation, frozen"):
        find_policy("xyz")


@pytest.mark.parametrize(
    ("verdicts", "complete", "status"),
    [
        ([], True, "unchanged"),
        (["non_breaking"], True, "non_breaking"),
        (["review", "non_breaking"], True, "review"),
        (["non_breaking", "breaking", "review"], True, "breaking"),
        ([], False, "review"),
        (["non_breaking"], False, "review"),
        (["breaking"], False, "breaking"),
    ],
)
def test_status(verdicts, complete, status):
    assert status_of(map(Verdict, verdicts), complete) is Status(status)


def test_the_worst_of_nothing_is_unchanged():
    assert worst([]) is Status.UNCHANGED

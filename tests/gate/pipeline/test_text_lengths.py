"""A limit on a text's length is a constraint, except in a SQL column."""

import pytest

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ({"enum": ["x"]}, TEXT | {"maxLength": 128}, {"enum_values_added", "constraint_tightened"}),
        (TEXT, TEXT | {"maxLength": 65535}, {"constraint_tightened"}),
        (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 2}, {"constraint_tightened"}),
    ],
)
def test_a_new_limit_lands(project_on, old, new, kinds):
    p = project_on
    v1, v2 = (p.register({"properties": {"a": each}}, kind="JSON") for each in (old, new))
    p.feed(v1(a="x"))
    p.feed(v2(a="yz"), v1(a="x"))
    assert (p.column("a"), p.held()) == (["x", "yz", "x"], [])
    files = (p.write(name, {"properties": {"a": each}}) for name, each in (("1.json", old), ("2.json", new)))
    assert {each["kind"] for each in p.ask("diff", *files, "--policy", "landing")["changes"]} == kinds


def test_a_field_lists_varchar_narrows(project):
    files = (
        project.write(f"{size}.yml", {"schema_id": "t", "version": "v", "fields": {"a": f"varchar({size})"}})
        for size in (9, 2)
    )
    assert [each["kind"] for each in project.ask("diff", *files, status=1)["changes"]] == ["type_narrowed"]

"""`.proto` files, with their imports, wherever a schema file is taken."""

import json
import subprocess

import pytest

from tests.support.in_process import driftgate
from tests.support.protobuf import meta, proto3

ORDER = proto3(
    'import "shop/parts.proto";\nmessage Order {\n  int64 id = 1;\n  Box box = 2;\n}\n'
    "message Refund { int32 cents = 1; }"
)


def parts(unit):
    return proto3(
        f'import "shop/base.proto"; message Box {{ Label label = 1; double weight = 2 {meta(unit=unit)}; }}'
    )


def tree(folder, order=ORDER, unit="kg"):
    (folder / "shop").mkdir(parents=True, exist_ok=True)
    for name, text in {"order": order, "parts": parts(unit), "base": proto3("message Label {}")}.items():
        (folder / f"shop/{name}.proto").write_text(text)
    return folder / "shop/order.proto"


def test_diff_follows_imports_and_picks_a_message(tmp_path):
    old, new = tree(tmp_path / "old"), tree(tmp_path / "new", ORDER.replace("int32", "sint32"), "g")
    first = driftgate("diff", old, new, "--format", "json")
    assert [(each["path"], each["kind"]) for each in json.loads(first.out)["changes"]] == [
        ("box.weight", "unit_changed")
    ]
    assert f"only `shop.Order` is judged. Pick one as {new}#shop.Refund." in first.err
    second = driftgate("diff", f"{old}#Refund", f"{new}#shop.Refund", "--format", "github")
    assert (second.status, second.err) == (1, "")
    assert "order.proto,line=8," in second.out
    assert (
        "there is no message `Refnd`. Did you mean `shop.Refund`?"
        in driftgate("diff", f"{old}#Refnd", new).err
    )
    (tmp_path / "new/shop/base.proto").unlink()
    assert 'in its import shop/parts.proto: line 4: "Label" is not defined' in driftgate("diff", old, new).err


def test_register_registers_the_imports_first(project):
    file = tree(project.folder)
    assert project.ask("register", "s-value", file) == {"subject": "s-value", "version": 1, "id": 3}
    tree(project.folder, unit="g")
    assert (
        project.ask("register", "s-value", file, "--reference", "shop/parts.proto=shop/parts.proto:1")["id"]
        == 3
    )
    assert project.ask("register", "s-value", file) == {"subject": "s-value", "version": 2, "id": 5}


def test_imports_are_registered_in_the_subjects_context(project):
    file = tree(project.folder)
    assert project.ask("register", ":.staging:s-value", file)["id"] == 3
    assert project.ask("register", "s-value", project.write("own.avsc", '"string"'))["id"] == 1


@pytest.mark.slow
def test_lint_and_check_see_an_edit_in_an_import(project):
    tree(project.folder)
    project.configure(
        {"contract": "shop/order.proto#Order", "consumers": {"finance": {"reads": ["box.weight"]}}}
    )
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "m"],
    ):
        subprocess.run(["git", *arguments], cwd=project.folder, check=True, capture_output=True)
    assert project.cli("lint", "--against", "HEAD").status == 0
    answer = project.ask("check", "s", f"{tree(project.folder / 'next', unit='g')}#Order", status=1)
    assert [each["kind"] for each in answer["changes"]] == ["unit_changed"]
    tree(project.folder, unit="g")
    result = project.cli("lint", "--against", "HEAD")
    assert result.status == 1
    assert "order.proto:6" in result.out
    assert "`box.weight` changes unit from kg to g" in result.out

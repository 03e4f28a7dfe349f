import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.release import ROOT

USED_WITHOUT_AN_IMPORT = {
    "aiokafka",  # Faust's, held back
    "googleapis-common-protos",  # loaded by its modules' names
    "polars-avro",  # loaded by its file
    "pytz",  # DuckDB's
}


def test_what_is_imported_is_declared_and_nothing_else():
    modules = set()
    for file in (*ROOT.glob("gate/**/*.py"), *ROOT.glob("registry/**/*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    foreign = {name.partition(".")[0] for name in modules} - {"gate", "registry", *sys.stdlib_module_names}
    providers = packages_distributions()
    providers["google"] = ["protobuf"]  # Several distributions share that namespace.
    imported = {canonicalize_name(providers[name][0]) for name in foreign}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = (project["dependencies"], *project["optional-dependencies"].values())
    declared = {canonicalize_name(Requirement(each).name) for group in groups for each in group}
    assert imported == declared - USED_WITHOUT_AN_IMPORT


def test_the_extra_glue_is_enough_to_land_in_iceberg():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    [glue], [iceberg] = (map(Requirement, extras[name]) for name in ("glue", "iceberg"))
    assert glue.extras >= iceberg.extras
    assert glue.specifier == iceberg.specifier

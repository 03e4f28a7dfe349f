"""Generated tables of every column type: their contracts verify, copies reconcile, and differences show."""

import os
import random
from itertools import pairwise
from typing import NamedTuple

import duckdb
import pytest

from tests.gate.audit import column_types as listed

pytestmark = pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)

SEED = int(os.environ.get("DRIFTGATE_TEST_SEED", "1"))
TABLES = 6
NAMES = ("c{}", "Col {}", "a.b{}", "x__{}", 'é""{}')
# How each engine nests a type, and a value of it.
NESTINGS = {
    "postgres": [("{}[]", "ARRAY[{}, NULL]")],
    "duckdb": [("{}[]", "[{}, NULL]"), ("struct(x {})", "{{'x': {}}}"), ("map(text, {})", "MAP {{'k': {}}}")],
}


class Column(NamedTuple):
    """A type, and SQL for values of it that all differ."""

    type: str
    values: list[str]

    def nested(self, type_, value):
        outer = type_.format(self.type)
        return Column(outer, [f"CAST({value.format(each)} AS {outer})" for each in self.values])


@pytest.fixture
def plain(db):
    """A column of each listed type."""
    is_postgres = db.kind == "postgres"
    if not is_postgres:  # The file format that the gate chooses lacks the newest types.
        duckdb.connect(db.landing.path, config={"storage_compatibility_version": "latest"}).close()
    db.landing.execute(listed.POSTGRES_SETUP if is_postgres else listed.DUCKDB_SETUP)
    types = listed.POSTGRES if is_postgres else listed.DUCKDB
    return [Column(name, [f"CAST({each} AS {name})" for each in values]) for name, values in types.items()]


def test_the_listed_types_are_all_that_the_catalog_has(db, plain):
    db.make("t", ", ".join(f"c{at} {each.type}" for at, each in enumerate(plain)))
    if db.kind == "postgres":
        used = "SELECT atttypid FROM pg_attribute WHERE attrelid = 'shop.t'::regclass AND attnum > 0"
        unused = db.landing.execute(
            "SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace"
            " AND typtype NOT IN ('p', 'c') AND oid NOT IN (SELECT typarray FROM pg_type)"
            f" AND oid NOT IN ({used})"
        )
        assert {name for (name,) in unused} == listed.POSTGRES_INTERNAL
        kinds = db.landing.execute(f"SELECT DISTINCT typtype::text FROM pg_type WHERE oid IN ({used})")
        assert {kind for (kind,) in kinds} == set("bcdemr")  # All but pseudo-types.
    else:
        unused = db.landing.execute(
            "SELECT DISTINCT logical_type FROM duckdb_types() WHERE logical_type NOT IN ("
            " SELECT logical_type FROM duckdb_types() JOIN duckdb_columns() ON type_oid = data_type_id"
            " WHERE table_name = 't')"
        )
        assert {name for (name,) in unused} == listed.DUCKDB_INTERNAL


def generated(db, plain, number):
    """The columns of one table, by name. Between them, the tables have each type alone and nested."""
    chance = random.Random(SEED)
    nestings, columns = NESTINGS[db.kind], list(plain)
    for column in plain:
        if db.kind == "duckdb":
            for nesting in nestings:
                columns.append(column.nested(*nesting))
            columns.append(column.nested(*chance.choice(nestings)).nested(*chance.choice(nestings)))
        elif not column.type.endswith(("[]", "vector")) or column.type == "tsvector":
            columns.append(column.nested(*nestings[0]))
    chance.shuffle(columns)
    named = {chance.choice(NAMES).format(at): column for at, column in enumerate(columns)}
    return dict(list(named.items())[number::TABLES]), chance


@pytest.mark.parametrize("number", range(TABLES))
def test_a_generated_table(db, plain, here, number):
    columns, chance = generated(db, plain, number)
    required = {name for name in columns if chance.random() < 0.3}
    values = {name: each.values + ["NULL"] * (name not in required) for name, each in columns.items()}
    definitions = (
        f'"{name}" {each.type}{" NOT NULL" * (name in required)}' for name, each in columns.items()
    )
    schema = f"id integer PRIMARY KEY, {', '.join(definitions)}"
    height = max(map(len, values.values()))
    rows = [{name: each[at % len(each)] for name, each in values.items()} for at in range(height)]

    def make(table, content):
        db.make(
            table, schema, ", ".join(f"({at}, {', '.join(row.values())})" for at, row in enumerate(content))
        )

    make("t", rows)
    make("copy", rows)
    (here / "c.yml").write_text(db.cli("discover").out)

    [verified] = db.ask("verify-live", "--contract", "c.yml")["tables"]
    assert verified["findings"] == []
    assert sorted(verified["not_compared"]) == sorted(c["name"] for c in verified["columns"] if not c["type"])
    for contract in ([], ["--contract", "c.yml"]):
        assert db.ask("reconcile", "--target", "shop.copy", *contract)["not_compared"] == []

    # Each row has one difference: a value and its neighbour, or any two values, of one column.
    pairs = [
        (name, old, new)
        for name, each in values.items()
        for old, new in (*pairwise(each), chance.sample(each, 2))
    ]
    make("t", [{name: each[0] for name, each in values.items()} | {name: old} for name, old, _ in pairs])
    make("copy", [{name: each[0] for name, each in values.items()} | {name: new} for name, _, new in pairs])
    report = db.ask("reconcile", "--target", "shop.copy", "--contract", "c.yml", status=1)
    [digests] = [each for each in report["checks"] if each["name"] == "row_digests"]
    assert (digests["changed"], set(digests["columns"])) == (
        len(pairs),
        {n.replace('""', '"') for n in columns},
    )

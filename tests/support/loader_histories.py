"""Runs a loader over a generated schema history, with crashes and outages, and checks every stored value."""

import random
from collections import Counter
from decimal import Decimal
from unittest import mock

import httpx

import gate
from tests.support.project import decimal, optional, record

# Each type with the types that it may be widened to. A pair is a decimal's digits.
WIDER = {
    "int": ["long", "double", (14, 4), "string"],
    "long": ["double", (25, 6), "string"],
    "float": ["double"],
    "double": ["string"],
    (12, 2): [(14, 4), (14, 4), (14, 2)],
    (14, 2): [(18, 6)],
    (14, 4): [(16, 6), (16, 6), "string"],
    (16, 6): [(25, 6), (20, 10)],
}
FIRST_TYPES = [(12, 2), (12, 2), (12, 2), "int", "int", "long", "float"]
OWN_TYPES = {"int": "int", "long": "bigint", "float": "real", (12, 2): "decimal(12,2)"}


def history(chance, steps, lists):
    """Yields each batch's fields. Several may widen at once, and earlier versions come back."""
    versions = [{"Rate": (12, 2), "OrderId": chance.choice(FIRST_TYPES), "fee": chance.choice(FIRST_TYPES)}]
    if lists:
        versions[0]["list"] = chance.choice(FIRST_TYPES)
    yield versions[0]
    for step in range(steps):
        fields = {
            name: chance.choice(WIDER[type_]) if type_ in WIDER and chance.random() < 0.5 else type_
            for name, type_ in versions[-1].items()
        }
        if chance.random() < 0.5:
            fields[f"New{step}"] = chance.choice([(12, 2), (14, 4), (16, 6), "int"])
        versions.append(fields)
        yield fields
        yield chance.choice(versions)


def avro(fields):
    def of(name, type_):
        type_ = decimal(*type_) if isinstance(type_, tuple) else type_
        return optional({"type": "array", "items": type_} if name == "list" else type_)

    return record(n="long", **{name: of(name, type_) for name, type_ in fields.items()})


def number(chance, type_):
    """A value that needs the type's last digit. Every wider type can hold it."""
    if isinstance(type_, tuple):
        return Decimal(chance.randrange(10 ** (type_[0] - 1)) * 10 + 7).scaleb(-type_[1])
    if type_ in ("float", "double"):
        return Decimal(chance.randrange(-999, 999)) + Decimal("0.125")
    return Decimal(chance.randrange(2**40, 2**53) if type_ == "long" else chance.randrange(-(2**31), 2**31))


def exact(value):
    return [exact(each) for each in value] if isinstance(value, list) else Decimal(str(value))


class Loader:
    """`style` says how it describes its table: read_columns, own names, information_schema or not at all.

    `seen` counts what happened to it, so that a test can tell that its histories were hard enough.
    """

    def __init__(self, warehouse, client, stream, style, seed):
        self.warehouse, self.client, self.stream, self.style = warehouse, client, stream, style
        self.chance, self.seen = random.Random(seed), Counter()
        self.table, self.stored = warehouse.table(stream), {}

    def run(self, steps):
        # fakesnow stores an array as JSON, and `information_schema` does not give an array's item type.
        lists = self.warehouse.dialect != "snowflake" and self.style in ("read_columns", "not at all")
        batches = list(history(self.chance, steps, lists))
        if self.style == "own names":
            self._create(batches[0])
        for fields in batches:
            if self.style != "not at all":
                self._crash_at_every_statement(fields)
            if self.style == "not at all" or self.chance.random() < 0.8:  # Or the next schema comes first.
                self._load(fields)
        self._load(batches[-1])
        return self.seen

    def _create(self, fields):
        types = {"n": "bigint"} | {name: OWN_TYPES[type_] for name, type_ in fields.items()}
        if self.warehouse.dialect == "snowflake":  # There an int has 38 digits, which no float can hold.
            sizes = {"int": "number(10,0)", "bigint": "number(19,0)"}
            columns = [f"{name} {sizes.get(type_, type_)}" for name, type_ in types.items()]
        else:
            columns = [f"{self.warehouse.quote(name)} {type_}" for name, type_ in types.items()]
        self.warehouse.query(f"CREATE TABLE {self.table} ({', '.join(columns)})")

    def _crash_at_every_statement(self, fields):
        """Recovers from each crash on the table as it was, and ends in the middle of the DDL."""
        ddl, saved = self._ask(fields).ddl, self.warehouse.table("saved")
        if not ddl or not self.stored:
            return
        self.warehouse.query(f"CREATE TABLE {saved} AS SELECT * FROM {self.table}")
        for done in range(len(ddl) + 1):
            self.seen["crashes"] += 1
            self._run(ddl[:done])
            again = self._ask(fields).ddl
            self._run(again[: self.chance.randint(0, len(again))])  # The recovery crashes too.
            answer = self._ask(fields)
            self._run(answer.ddl)
            self._verify(answer)
            self._run([f"DROP TABLE {self.table}", f"CREATE TABLE {self.table} AS SELECT * FROM {saved}"])
        self._run([f"DROP TABLE {saved}", *ddl[: self.chance.randint(0, len(ddl))]])

    def _load(self, fields):
        answer = self._ask(fields)
        self._run(answer.ddl)
        row = {"n": Decimal(len(self.stored))} | {k: number(self.chance, t) for k, t in fields.items()}
        if "list" in row:
            row["list"] = [row["list"]]
        columns = [each for each in answer.columns if each.path in row]
        names = ", ".join(self.warehouse.quote(each.name) for each in columns)
        values = ", ".join(f"CAST({self._literal(row[each.path])} AS {each.type})" for each in columns)
        self.warehouse.query(f"INSERT INTO {self.table} ({names}) SELECT {values}")
        self.stored[row["n"]] = row
        self._verify(answer)

    def _literal(self, value):
        if isinstance(value, list):
            return ("ARRAY({})" if self.warehouse.dialect == "spark" else "ARRAY[{}]").format(
                f"'{value[0]:f}'"
            )
        return f"'{value:f}'"

    def _run(self, statements):
        self.warehouse.run(statements)
        if self.warehouse.dialect == "postgres":  # As the end of a crashed loader's session does.
            self.warehouse.query("DISCARD TEMP")

    def _ask(self, fields):
        """Asks until there is an answer. The gate is lost before it gets the question, or after."""
        post = httpx.Client.post

        def unreliable(*arguments, **options):
            if self.chance.random() < 0.3:
                raise httpx.ConnectError("down")
            response = post(*arguments, **options)
            if self.style != "not at all" and self.chance.random() < 0.1:
                raise httpx.ReadError("lost")
            return response

        columns = self._columns()
        while True:
            try:
                with mock.patch.object(httpx.Client, "post", unreliable):
                    answer = self.client.admit(
                        self.stream, avro(fields), dialect=self.warehouse.dialect, columns=columns
                    )
            except gate.UnavailableError:
                self.seen["outages"] += 1
            else:
                assert answer.allowed, (answer.summary, columns)
                self.seen[answer.freshness] += 1
                return answer

    def _columns(self):
        if self.style != "information_schema":
            return None if self.style == "not at all" else self.warehouse.columns(self.stream)
        listed = "SELECT column_name, data_type FROM information_schema.columns"
        return dict(self.warehouse.query(f"{listed} WHERE table_name = '{self.stream}'"))

    def _verify(self, answer):
        present = self.warehouse.columns(self.stream)
        columns = [each for each in answer.columns if each.name in present]
        if answer.freshness == "FRESH":
            assert sorted(present) == sorted(each.name for each in answer.columns)
        names = ", ".join(self.warehouse.quote(each.name) for each in columns)
        rows = [
            {each.path: exact(value) for each, value in zip(columns, row, strict=True) if value is not None}
            for row in self.warehouse.query(f"SELECT {names} FROM {self.table}")
        ]
        assert sorted(rows, key=lambda row: row["n"]) == list(self.stored.values())

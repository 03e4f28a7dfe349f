"""A source database, and seeded random work on it by several sessions at once."""

import json
import random
from contextlib import ExitStack, suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from psycopg.errors import LockNotAvailable, UniqueViolation

# Once a row is over 2 kB, `toast_tuple_target` moves all of these out of it, however short they are.
LARGE = {
    "body": "text",
    "title": "varchar(400)",
    "scan": "bytea",
    "doc": "jsonb",
    "raw": "json",
    "markup": "xml",
    "pairs": "hstore",
    "words": "text[]",
    "codes": "varchar(50)[]",
    "ints": "integer[]",
    "longs": "bigint[]",
    "uuids": "uuid[]",
    "docs": "jsonb[]",
    "scans": "bytea[]",
    "days": "date[]",
}
# Debezium has no placeholder for these, and sends null unless the table has REPLICA IDENTITY FULL.
_SERIES = {
    "sums": "numeric(12,2)[]",
    "locals": "timestamp[]",
    "instants": "timestamptz[]",
    "doubles": "float8[]",
    "shorts": "smallint[]",
    "flags": "boolean[]",
}
COLUMNS = {
    "customers": {
        "id": "integer",
        "name": "text",
        "visits": "integer",
        "balance": "numeric(12,2)",
        "tier": "tier",
        "born": "date",
        "seen_at": "timestamptz",
        "local_at": "timestamp",
        "uid": "uuid",
        "legacy": "varchar(50)",
        "bio": "text",
    },
    "lines": {"order_id": "bigint", "line": "smallint", "quantity": "integer", "note": "text"} | _SERIES,
    "documents": {"id": "integer", "revision": "integer"} | LARGE,
    "prices": {"id": "integer", "price": "numeric(12,2)", "since": "date", "terms": "text"},
}
KEYS = dict.fromkeys(COLUMNS, ("id",)) | {"lines": ("order_id", "line")}
_KEY_VALUES = {"id": 60, "order_id": 20, "line": 3}
_SETUP = """
    CREATE EXTENSION hstore;
    CREATE TYPE tier AS ENUM ('free', 'pro');
    CREATE TABLE signals (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
    CREATE TABLE marks (id serial PRIMARY KEY);
    CREATE PUBLICATION dbz_publication FOR ALL TABLES;
"""
_EPOCH = datetime(1970, 1, 1)


class Workload(ExitStack):
    """One thread takes turns among the sessions, so a seed gives one history. None waits for a lock."""

    def __init__(self, url, seed, sessions=3):
        super().__init__()
        self.columns = {table: dict(columns) for table, columns in COLUMNS.items()}
        self.url, self.tiers = url, ["free", "pro"]
        self._random = random.Random(seed)
        self._admin = self.enter_context(psycopg.connect(url, autocommit=True, prepare_threshold=None))
        options = {"options": "-c lock_timeout=1", "prepare_threshold": None}
        self._sessions = [self.enter_context(psycopg.connect(url, **options)) for _ in range(sessions)]

    def create_tables(self):
        self.execute(_SETUP)
        for table, columns in self.columns.items():
            listed = ", ".join(f"{name} {type_}" for name, type_ in columns.items())
            self.execute(
                f"CREATE TABLE {table} ({listed}, PRIMARY KEY ({', '.join(KEYS[table])}))"
                " WITH (toast_tuple_target = 128, autovacuum_enabled = false)"
            )
            for name, type_ in columns.items():
                if type_ in (LARGE | _SERIES).values():
                    self.execute(f"ALTER TABLE {table} ALTER {name} SET STORAGE EXTERNAL")
        self.execute("ALTER TABLE lines REPLICA IDENTITY FULL, ALTER quantity SET DEFAULT 7")

    def execute(self, statement, parameters=None):
        return self._admin.execute(statement, parameters)

    def run(self, steps):
        """Transactions overlap, and some roll back. All have ended when this returns."""
        changes = (self._insert, self._update, self._change_key, self._delete)
        for _ in range(steps):
            session, table = self._random.choice(self._sessions), self._random.choice(list(self.columns))
            statement, parameters = self._random.choices(changes, (5, 7, 3, 1))[0](table)
            session.execute("SELECT")  # This begins a transaction, so the next block is a savepoint.
            with suppress(LockNotAvailable, UniqueViolation), session.transaction():
                session.execute(statement, parameters)
            if (draw := self._random.random()) < 0.25:
                session.rollback() if draw < 0.03 else session.commit()
        for session in self._sessions:
            session.commit()

    def rows(self, table):
        """As Python values, with JSON parsed and an hstore as a dict."""
        columns = self.columns[table]
        names = (f"hstore_to_json({name})" if type_ == "hstore" else name for name, type_ in columns.items())
        found = self.execute(f"SELECT {', '.join(names)} FROM {table}")
        return [dict(zip(columns, row, strict=True)) for row in found]

    def _insert(self, table):
        values = self._values(table, self.columns[table]) | self._key(table)
        casts = ", ".join(f"%s::{self.columns[table][name]}" for name in values)
        return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({casts})", list(values.values())

    def _update(self, table):
        names = [name for name in self.columns[table] if name not in KEYS[table]]
        return self._set(table, self._values(table, self._random.sample(names, self._random.randint(1, 2))))

    def _change_key(self, table):
        return self._set(table, self._key(table))

    def _set(self, table, values):
        assigned = ", ".join(f"{name} = %s::{self.columns[table][name]}" for name in values)
        return f"UPDATE {table} SET {assigned} WHERE {self._any_row(table)}", list(values.values())

    def _delete(self, table):
        return f"DELETE FROM {table} WHERE {self._any_row(table)}", []

    def _any_row(self, table):
        key = ", ".join(KEYS[table])
        order = f"md5(concat({key}, {self._random.randrange(10**6)}))"
        return f"({key}) = (SELECT {key} FROM {table} ORDER BY {order} LIMIT 1)"

    def _key(self, table):
        return {name: self._random.randrange(_KEY_VALUES[name]) for name in KEYS[table]}

    def _values(self, table, names):
        types = self.columns[table]
        return {name: None if self._random.random() < 0.1 else self._value(types[name]) for name in names}

    def _value(self, type_):
        draw = self._random
        if type_.endswith("[]"):
            return [self._value(type_[:-2]) for _ in range(draw.choice((0, 1, 8, 8, 8, 28)))]
        word = draw.randbytes(20).hex()
        moment = _EPOCH + timedelta(microseconds=draw.randrange(-(10**15), 3 * 10**15))
        document = json.dumps({"word": word, "n": [draw.randrange(100), None]})
        return {
            "smallint": draw.randrange(-(2**15), 2**15),
            "integer": draw.randrange(-(2**31), 2**31),
            "bigint": draw.randrange(-(2**63), 2**63),
            "float8": draw.uniform(-1e6, 1e6),
            "boolean": draw.random() < 0.5,
            "numeric(12,2)": Decimal(draw.randrange(-(10**11), 10**11)).scaleb(-2),
            "numeric(14,4)": Decimal(draw.randrange(-(10**13), 10**13)).scaleb(-4),
            "text": draw.choice(("", "Zoë 日本 '\\", word * 60, word * 60)),
            "varchar(50)": word,
            "varchar(400)": word * 5,
            "bytea": draw.randbytes(40),
            "json": document,
            "jsonb": document,
            "xml": f"<a>{word}</a>",
            "hstore": f"word=>{word}, none=>NULL",
            "uuid": UUID(int=draw.getrandbits(128)),
            "tier": draw.choice(self.tiers),
            "date": date.fromordinal(moment.toordinal()),
            "timestamp": moment,
            "timestamptz": moment.replace(tzinfo=UTC),
        }[type_]

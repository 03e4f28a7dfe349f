from contextlib import closing

import pytest

from gate.ledger import entries, queries
from gate.ledger.database import Ledger
from gate.ledger.records import Entry, Progress
from gate.model.table import Head
from registry.errors import UnavailableError


def commit(connection, head, parent):
    entries.stage(connection, "s", Entry(head, parent, Progress()), ())
    entries.settle(connection, "s", head)


def test_a_worker_that_freezes_inside_a_postgres_transaction_loses_the_stream(postgres_url, monkeypatch):
    monkeypatch.setattr(entries, "_FROZEN_SECONDS", 2)
    first, overtaking = Head(1, "first"), Head(2, "overtaking")
    with closing(Ledger(postgres_url)) as ledger:
        with ledger.writing() as connection:
            commit(connection, first, Head())

        def freeze_while_another_commits():
            with ledger.writing() as frozen:
                commit(frozen, Head(2, "frozen"), first)
                with ledger.writing() as other:
                    commit(other, overtaking, first)

        with pytest.raises(UnavailableError):
            freeze_while_another_commits()
        with ledger.reading() as connection:
            assert queries.snapshot(connection, "s").head == overtaking

import time
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest

from gate.ledger import entries, locks, states
from gate.ledger.database import Ledger
from gate.model.health import Health, Report, State
from gate.model.table import Head
from registry.errors import UnavailableError

REPORTS = dict.fromkeys("ab", Report("worker", Health(State.IDLE), frozenset(), 0, 1))


def lock(ledger):
    with ledger.writing() as connection:
        return entries.locked_head(connection, "s")


@pytest.fixture
def ledger(postgres_url, monkeypatch):
    with closing(Ledger(postgres_url)) as patient:
        lock(patient)
    monkeypatch.setattr(locks, "FROZEN_SECONDS", 0.5)
    with closing(Ledger(postgres_url, call_seconds=0.3)) as ledger:
        yield ledger


def test_a_writer_that_is_cut_off_after_writing_many_rows_loses_its_locks(ledger, postgres_url):
    """The driver sends those in a pipeline, after which PostgreSQL's own timeout does not run."""
    with closing(Ledger(postgres_url)) as other, ExitStack() as frozen:
        connection = frozen.enter_context(other.writing())
        entries.locked_head(connection, "s")
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 500")
        states.write(connection, REPORTS, 0)
        time.sleep(0.7)
        with suppress(UnavailableError):
            lock(ledger)
        assert lock(ledger) == Head()
        with pytest.raises(UnavailableError):
            frozen.close()
    with ledger.reading() as connection:
        assert states.read(connection) == {}


def test_another_programs_session_is_left_alone(ledger, postgres_url):
    with psycopg.connect(postgres_url) as person:
        person.execute("SELECT FROM gate_streams FOR UPDATE")
        time.sleep(0.5)
        with pytest.raises(UnavailableError):
            lock(ledger)
        assert person.execute("SELECT 1").fetchone() == (1,)

import pytest

from gate.ledger.database import Ledger


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, tmp_path):
    on_postgres = request.param == "postgres"
    ledger = Ledger(request.getfixturevalue("postgres_url") if on_postgres else f"sqlite:///{tmp_path}/l.db")
    yield ledger
    ledger.close()

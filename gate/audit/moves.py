"""Keeps the audit's state of a DuckDB file, which goes by its path, when the project's folder moves."""

from pathlib import Path

from gate.ledger import audit_state
from gate.services import Services

_DUCKDB = "duckdb:///"


def follow_move(services: Services, location: str) -> None:
    """Give a project's file that is new to the ledger the state of a vanished one of that name."""
    path, folder = Path(location.removeprefix(_DUCKDB)), services.config.folder
    # A ledger that is not in the project did not move with it, and other projects may share it.
    has_own_ledger = services.config.ledger.startswith(f"sqlite:///{folder}")
    if not (location.startswith(_DUCKDB) and has_own_ledger and path.is_relative_to(folder)):
        return
    if location in (known := services.read_ledger(audit_state.locations, list[str]())):
        return
    alike = (
        each for each in known if each.startswith(_DUCKDB) and each.endswith(f"/{path.relative_to(folder)}")
    )
    if vanished := [each for each in alike if not Path(each.removeprefix(_DUCKDB)).exists()]:
        with services.ledger.writing() as connection:
            audit_state.relocate(connection, min(vanished, key=len), location)

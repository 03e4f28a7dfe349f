"""What happens to data. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from registry.errors import DriftgateError, InputError, UnavailableError

if TYPE_CHECKING:
    from gate.actions.ingest import IngestResult
    from gate.api.client import Client
    from gate.api.columns import read_columns
    from gate.api.embedded import Gate
    from gate.model.check import Answer
    from gate.worker.app import attach

__all__ = [
    "Answer",
    "Client",
    "DriftgateError",
    "Gate",
    "IngestResult",
    "InputError",
    "UnavailableError",
    "attach",
    "read_columns",
]

_MODULES = {
    "Answer": "gate.model.check",
    "Client": "gate.api.client",
    "Gate": "gate.api.embedded",
    "IngestResult": "gate.actions.ingest",
    "attach": "gate.worker.app",
    "read_columns": "gate.api.columns",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gate' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

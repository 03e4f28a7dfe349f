"""The gate as a library, for a loader in the same process."""

from pathlib import Path
from typing import Self

from gate.actions import check
from gate.actions.ingest import Ingester, IngestResult
from gate.api.base import SchemaChecker
from gate.config.load import load_config
from gate.model.check import Answer, CheckRequest
from gate.services import Services
from gate.sources.files import open_file


class Gate(SchemaChecker):
    """The gate in the caller's process. A refusal is an answer whose `allowed` is false.

    Bad input raises `InputError`, and an outage raises `UnavailableError`.
    """

    def __init__(self, services: Services) -> None:
        self._services = services

    @classmethod
    def open(cls, config: str | Path = "driftgate.yml") -> Self:
        return cls(Services(load_config(config)))

    def close(self) -> None:
        self._services.close()

    def _ask(self, stream: str, verb: str, request: CheckRequest) -> Answer:
        services, found = self._services, self._services.stream(stream)
        if verb == "admit":
            return check.admit(services, found, request)
        return check.check(services, found, request, check.lineage_for(services, found))

    def ingest(self, stream: str, *files: str | Path, all_or_nothing: bool = False) -> IngestResult:
        """Land the records of Avro container files or JSON files."""
        opened = [open_file(Path(each)) for each in files]
        managed = self._services.managed_stream(stream)
        ingester = Ingester(self._services, managed, all_or_nothing=all_or_nothing)
        for file in opened:
            list(ingester.ingest(file))
        self._services.sink.close()  # The caller may want the DuckDB file at once.
        return ingester.result

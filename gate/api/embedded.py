"""The gate as a library, for a loader in the same process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from gate.actions import check
from gate.actions.ingest import Ingester, IngestResult
from gate.config.load import load_config
from gate.model.check import Answer, SchemaLike, check_request
from gate.services import Services
from gate.sources.files import open_file


class Gate:
    """Bad input raises `InputError`, and an outage `UnavailableError`.

    A refusal is an answer, not an error.
    """

    def __init__(self, services: Services) -> None:
        self._services = services

    @classmethod
    def open(cls, config: str | Path = "driftgate.yml") -> Self:
        return cls(Services(load_config(config)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._services.close()

    def check(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Answer:
        """What the gate would do with a schema: its registry id, its text, or an Arrow schema.

        `columns` has the SQL type of each column that the loader's table has now.
        """
        return check.check(
            self._services, self._services.stream(stream), check_request(schema, dialect, columns)
        )

    def admit(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Answer:
        """As `check`, and the decision is recorded. It is safe to ask again."""
        asked = check_request(schema, dialect, columns)
        return check.admit(self._services, self._services.stream(stream), asked)

    def ingest(self, stream: str, *files: str | Path, all_or_nothing: bool = False) -> IngestResult:
        """Takes Avro container or JSON files through the gate."""
        opened = [open_file(Path(each)) for each in files]
        ingester = Ingester(
            self._services, self._services.managed_stream(stream), all_or_nothing=all_or_nothing
        )
        for file in opened:
            list(ingester.ingest(file))
        self._services.sink.close()  # The caller may want the DuckDB file at once.
        return ingester.result

"""The calls that `Gate` and `Client` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, Self

from gate.model.check import Answer, CheckRequest, SchemaLike, check_request


class SchemaChecker(ABC):
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
        table: str | None = None,
    ) -> Answer:
        """Return what the gate would do with a schema.

        `schema` is a registry id, a schema's text, what `registry.load_schema` returns, or an Arrow schema.
        `columns` has the SQL type of each column that the loader's table has now: see `read_columns`.
        `table` is `schema.name`, for a table that is not called what the config calls it.
        """
        return self._ask(stream, "check", check_request(schema, dialect, columns, table))

    def admit(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
        table: str | None = None,
    ) -> Answer:
        """Check a schema as `check` does, and record the decision. Repeating the call is safe."""
        return self._ask(stream, "admit", check_request(schema, dialect, columns, table))

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _ask(self, stream: str, verb: Literal["check", "admit"], request: CheckRequest) -> Answer: ...

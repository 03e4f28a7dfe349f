"""Remembers a client's answers, and decides which of them may be given again while the gate is down."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gate.model.check import Answer, CheckRequest, TargetColumn
from gate.sinks.sql.loader_types import is_type


class _Remembered(NamedTuple):
    """An answer, and the columns that had last been admitted when it came."""

    request: CheckRequest
    answer: Answer
    admitted: list[TargetColumn] | None


@dataclass
class AnswerCache:
    """The answers for one table: the last for each schema and verb, and the columns last admitted."""

    _answers: dict[tuple[str, str], _Remembered] = field(default_factory=dict)
    _columns: list[TargetColumn] | None = None

    def remember(self, verb: str, request: CheckRequest, answer: Answer) -> None:
        schema, answer = _schema_of(request), answer.model_copy(deep=True)
        # A verdict is void once the mappings have changed, or the other verb has got another for its schema.
        self._answers = {
            key: old
            for key, old in self._answers.items()
            if old.answer.mappings == answer.mappings
            and (key[1] != schema or old.answer.allowed == answer.allowed)
        }
        if verb == "admit":
            self._columns = answer.columns
        self._answers[verb, schema] = _Remembered(request, answer, self._columns)

    def stale(self, verb: str, request: CheckRequest) -> Answer | None:
        """Return the last answer for this schema, or None if following it now could harm the table."""
        if not (remembered := self._answers.get((verb, _schema_of(request)))):
            return None
        asked, answer, admitted = remembered
        columns = self._columns if verb == "admit" and self._columns is not None else answer.columns
        present = request.present_columns
        if not answer.allowed or present is None or _has(present, columns, answer.dialect):
            ddl = []
        elif present == asked.present_columns and (admitted == self._columns or not answer.ddl):
            ddl = answer.ddl  # It was made for the table exactly as it still is, so it has not run.
        else:
            return None
        changed = {"freshness": "CACHE_STALE", "ddl": ddl, "columns": columns}
        return answer.model_copy(update=changed).model_copy(deep=True)


def _schema_of(request: CheckRequest) -> str:
    return request.model_dump_json(exclude={"columns"})


def _has(present: dict[str, str], columns: list[TargetColumn], dialect: str | None) -> bool:
    return dialect is not None and all(
        each.name in present and is_type(dialect, present[each.name], each.type) for each in columns
    )

"""What the gate answers to a loader. The same in Python, over HTTP and on the command line."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from registry.drift.policies import Status


class TargetColumn(BaseModel):
    """A column that the table must have. `type` is SQL in the loader's dialect; `path` is its source."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str
    type: str
    path: str
    unit: str | None = None
    meaning: str | None = None


class Answer(BaseModel):
    """The diff report, and what the gate does about it. A refusal is an answer too: see `allowed`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    stream: str
    allowed: bool
    status: Status
    summary: str
    baseline_version: str
    candidate_version: str
    policy: dict[str, str]
    coverage_complete: bool
    changes: list[dict[str, Any]]
    unjudged: list[dict[str, str]] = []
    plan: dict[str, Any] | None
    consumers: dict[str, Status]
    ddl: list[str]
    columns: list[TargetColumn]
    mappings: list[dict[str, Any]]
    hold: int | None = None
    freshness: Literal["FRESH", "CACHE_STALE"] = "FRESH"

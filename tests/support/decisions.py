"""Inputs for the pure decisions, and short forms of their results."""

import json
from datetime import UTC, datetime

from msgspec.structs import replace

from gate.decide.apply_config import applied
from gate.decide.decision import DecisionContext
from gate.model.consumer import Consumer
from gate.model.rules import Caps, Rules
from gate.schemas.cache import versioned_schema
from registry.drift.policies import build_policies
from registry.formats.source import SchemaSource
from tests.support.project import record

POLICIES = build_policies({})


def rules(consumers=(), policy="landing", caps=None):
    return Rules(POLICIES[policy], caps or Caps(25, 100, 1000), tuple(consumers))


def reader(*reads, blocking=True):
    return Consumer("finance", POLICIES["strict"], reads, blocking=blocking)


def versioned(version=None, /, **fields):
    """An Avro record, as `record` takes it."""
    source = SchemaSource("AVRO", json.dumps(record(**fields)))
    return versioned_schema(source, versions={"s-value": version} if version else {})


def started(consumers=(), /, policy="landing", caps=None, **fields):
    """The state of a stream that has landed data, and whose contract has these fields."""
    return replace(applied(None, rules(consumers, policy, caps), versioned(**fields)), started=True)


def context(state, **options):
    return DecisionContext(datetime(2030, 1, 1, tzinfo=UTC), state, **options)


def columns(state):
    return {column.path: column.type for column in state.shape.columns}


def changes(decision):
    return [(row.change.path, row.change.kind) for row in decision.matrix.rows]

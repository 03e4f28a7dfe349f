"""The schema registry's library: read schemas, compare them, and judge the changes by a policy."""

from registry.drift.changes import Change
from registry.drift.kinds import Kind, Verdict
from registry.drift.plan import Plan
from registry.drift.policies import Policy, Status
from registry.drift.report import Report, diff
from registry.errors import DriftgateError, InputError, SchemaError
from registry.files import load_schema
from registry.model.schema import Schema

__all__ = [
    "Change",
    "DriftgateError",
    "InputError",
    "Kind",
    "Plan",
    "Policy",
    "Report",
    "Schema",
    "SchemaError",
    "Status",
    "Verdict",
    "diff",
    "load_schema",
]

"""Notices Kafka Connect's and Debezium's messages on a stream that is not set to read them."""

from gate.decide.state import StreamState
from gate.model.shape import Shape


def hint(before: Shape, after: StreamState) -> str | None:
    """Return advice on a stream's settings, if its new columns are the first sign that it needs some."""
    old, new = (_advice(each, after) for each in (before, after.shape))
    return new if new != old else None


def _advice(shape: Shape, state: StreamState) -> str | None:
    paths, rules = shape.by_path.keys() | shape.records, state.rules
    if rules.envelope:
        is_inferred = bool(shape.columns) and state.contract is None and not state.accepted
        return _PLAIN_DEBEZIUM if is_inferred else None
    for inside in ("", "payload."):
        if {f"{inside}op", f"{inside}source.connector"} <= paths:
            return _set("Debezium's change events", "`envelope: debezium`")
    if {"schema.type", "payload"} <= paths and not rules.reads_connect_json:
        return _set("Kafka Connect's JSON, with a schema in each message", "`format: connect_json`")
    return None


def _set(what: str, setting: str) -> str:
    return f"These look like {what}. To land the rows themselves, set {setting} and rebuild with --afresh."


_PLAIN_DEBEZIUM = (
    "Plain JSON has no types, so decimals may be in base64 and times may be counts. "
    "Give the stream a contract, or set schemas.enable=true on the connector's converter."
)

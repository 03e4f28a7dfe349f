"""The decision on a producer's declared schema, made once for all of its records."""

from dataclasses import replace as with_fields

from msgspec.structs import replace

from gate.decide.contract import annotated_in, inherit, placed_consumers, table_contract
from gate.decide.decision import Decision, Situation, conclude, judge_for, plan_for
from gate.decide.mappings import Convert, Mapped, Move, apply_mappings, put, remove
from gate.decide.matrix import Matrix, judge
from gate.decide.state import Knowledge, Known
from gate.model.columns import leaves
from gate.model.widening import holds
from registry.drift.changes import Comparison
from registry.drift.compare import compare
from registry.drift.kinds import Kind
from registry.model.schema import Schema, fields_by_path

TABLE = "table"
NO_CHANGE = Comparison((), ())

# What a version may lack merely because it is older than the one that it is compared with.
_LACKS = frozenset(
    {
        Kind.REMOVED_OPTIONAL,
        Kind.REMOVED_REQUIRED,
        Kind.TYPE_NARROWED,
        Kind.SCALE_NARROWED,
        Kind.ENUM_VALUES_REMOVED,
        Kind.ANNOTATION_REMOVED,
    }
)


def decide_schema(
    label: str, incoming: Known, knowledge: Knowledge, situation: Situation
) -> tuple[Decision, Mapped]:
    """The decision, and the schema as it lands: mapped, and with what it inherits from the contract."""
    mapped = apply_mappings(incoming.schema, knowledge.mappings)
    incoming = replace(incoming, schema=mapped.schema)
    fingerprint = mapped.schema.fingerprint
    seen = fingerprint in knowledge.accepted
    contract = table_contract(knowledge)

    # A producer that has stopped stating a unit is not one that never did.
    predates = incoming.older_than(knowledge.newest) and not incoming.older_than(knowledge.contract)
    schema = inherit(incoming, contract, () if seen or predates else knowledge.annotated)

    since_contract = NO_CHANGE
    if contract and not (seen and situation.rebuilding):
        since_contract = compare(contract.schema, schema)
    # Once its column has been widened, the room that a conversion needs is no news.
    as_evolved = (
        _unconverted(replace(incoming, schema=schema), mapped, knowledge).schema
        if _fits(mapped, knowledge)
        else schema
    )
    matrix = Matrix(
        judge(
            TABLE,
            knowledge.rules.policy,
            NO_CHANGE if seen else _since_newest(incoming, as_evolved, since_contract, contract, knowledge),
            knowledge.approved,
        ),
        tuple(
            judge_for(consumer, _for_consumers(since_contract, incoming, knowledge), knowledge)
            for consumer in placed_consumers(knowledge, contract)
        ),
    )
    needs = [(leaf.path, leaf.type) for leaf in leaves(schema, knowledge.json_paths)]
    decision = conclude(label, schema, needs, matrix, knowledge, situation)

    learned = decision.knowledge
    if not decision.refusal and not seen:
        learned = _accept(
            learned, _unmoved(_unconverted(incoming, mapped, knowledge), mapped, knowledge), fingerprint
        )
    if learned.contract:
        annotated = annotated_in(incoming.schema, contract.schema if contract else learned.contract.schema)
        if not annotated <= learned.annotated:
            learned = replace(learned, annotated=learned.annotated | annotated)
    plan = (
        None
        if decision.refusal
        else plan_for(contract.schema if contract else schema, since_contract, knowledge)
    )
    return with_fields(decision, knowledge=learned, plan=plan), Mapped(schema, mapped.steps)


def _since_newest(
    incoming: Known, schema: Schema, since_contract: Comparison, contract: Mapped | None, knowledge: Knowledge
) -> Comparison:
    """The changes that the table's policy judges."""
    if knowledge.newest is None:
        return _excuse(since_contract, _LACKS) if incoming.older_than(knowledge.contract) else since_contract
    since = compare(inherit(knowledge.newest, contract), schema)
    return _excuse(since, _LACKS) if incoming.older_than(knowledge.newest) else since


def _for_consumers(since_contract: Comparison, incoming: Known, knowledge: Knowledge) -> Comparison:
    """A consumer cannot do without a required field, however old the producer is."""
    if incoming.older_than(knowledge.contract):
        return _excuse(since_contract, _LACKS - {Kind.REMOVED_REQUIRED})
    return since_contract


def _excuse(comparison: Comparison, kinds: frozenset[Kind]) -> Comparison:
    changes = (
        replace(change, kind=Kind.OLDER_VERSION, possible_rename=None) if change.kind in kinds else change
        for change in comparison.changes
    )
    return replace(comparison, changes=tuple(changes))


def _fits(mapped: Mapped, knowledge: Knowledge) -> bool:
    columns, conversions = (
        knowledge.shape.by_path,
        (each for each in mapped.steps if isinstance(each, Convert)),
    )
    return all(each.path in columns and holds(columns[each.path].type, each.type) for each in conversions)


def _unconverted(incoming: Known, mapped: Mapped, knowledge: Knowledge) -> Known:
    """The room that a conversion needs is not a width that the other producers' next versions must match."""
    earlier, schema = knowledge.newest or knowledge.contract, incoming.schema
    for step in mapped.steps:
        if isinstance(step, Convert) and earlier:
            old, new = (fields_by_path(each).get(step.path) for each in (earlier.schema, schema))
            if old and new:
                schema = put(schema, step.path, replace(new, type=old.type))
    return replace(incoming, schema=schema)


def _unmoved(incoming: Known, mapped: Mapped, knowledge: Knowledge) -> Known:
    """Nor is a column that was made for one producer's field something that the others' versions lack."""
    earlier, schema = knowledge.newest or knowledge.contract, incoming.schema
    fields = fields_by_path(earlier.schema) if earlier and mapped.steps else {}
    for step in mapped.steps:
        if isinstance(step, Move) and step.path in fields and step.to not in fields:
            schema = put(remove(schema, step.to), step.path, fields[step.path])
    return replace(incoming, schema=schema)


def _accept(knowledge: Knowledge, incoming: Known, fingerprint: str) -> Knowledge:
    return replace(
        knowledge,
        accepted=(*knowledge.accepted, fingerprint),
        contract=knowledge.contract or incoming,
        newest=knowledge.newest if incoming.older_than(knowledge.newest) else incoming,
    )

"""What the two ways of unwrapping share: the gate's own columns, and the reasons for a refusal."""

import pyarrow as pa

from gate.model import current
from gate.model.envelope import OPS
from gate.transform.debezium.positions import source_positions

NOT_A_CHANGE = (
    "it is not a Debezium change event, which has `op`, `source`, and the row as an object in `after`"
)
UNKNOWN_OP = f"its `op` is none of {', '.join(OPS)}"


def gate_columns(ops: pa.Array, sources: pa.Array, old_keys: pa.Array | None = None) -> dict[str, pa.Array]:
    positions = source_positions(sources, ops)
    found = {current.OP.name: ops, current.SOURCE.name: sources, current.POSITION.name: positions}
    return found if old_keys is None else found | {current.OLD_KEY.name: old_keys}

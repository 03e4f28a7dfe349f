"""Who runs against whom, and the targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contestant:
    """`program` is a module of `contestants`, with arguments. A slow one reads a `share` of the topic."""

    title: str
    program: tuple[str, ...] = ()
    share: float = 1.0
    in_peers_environment: bool = False
    spelled: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    """`targets` has, for each peer, how many times its messages per CPU second the gate should reach.

    `rate` is the changes a second that it should reach. `near` is another workload, and the most that its
    CPU time for a message should be as a multiple of the gate's there.
    """

    title: str
    format: str
    sink: str
    targets: Mapping[str, tuple[float, ...]]
    rate: int | None = None
    near: tuple[str, float] | None = None

    @property
    def contestants(self) -> list[str]:
        return ["gate", *self.targets]


# The formats of Debezium's changes, of which a contestant keeps each key's newest row.
CHANGES_AS_AVRO, CHANGES_AS_JSON = CHANGE_FORMATS = "debezium-avro", "debezium-json"

# Avro orders under ten record names in turn, which the gate splits.
TEN_TYPES = "avro-types"

_SHIP = {f"ship__{name}": f"ship.{name}" for name in ("city", "zip")}
_QUIX = {name: f"ship ->> '{name[6:]}'" for name in _SHIP} | {"coupon": "nullif(coupon, '')"}

CONTESTANTS = {
    "gate": Contestant("Driftgate"),
    "floor": Contestant("The floor", ("floor",)),
    "loop": Contestant("Confluent's deserializer loop", ("usual_loop",), 0.1),
    "protobuf-loop": Contestant("Confluent's deserializer loop", ("protobuf_loop", "registry"), 0.1),
    "protobuf-loop-alone": Contestant("The same loop without a registry", ("protobuf_loop",), 0.2),
    "unchecked": Contestant("A loop that checks nothing", ("unchecked_loop",)),
    "upserts": Contestant("A loop that upserts", ("upserting_loop",)),
    "dlt": Contestant("dlt, fed rows", ("with_dlt",), 0.1, True),
    "dlt-arrow": Contestant("dlt, fed Arrow", ("with_dlt", "arrow"), 0.4, True),
    "quix": Contestant("Quix Streams", ("with_quix",), 0.1, True, _QUIX),
    "connect": Contestant("Kafka Connect", spelled=_SHIP),
}

_JSON_TARGETS = {"loop": (8,), "dlt": (8,), "dlt-arrow": (1.8,)}
WORKLOADS = {
    "avro-duckdb": Workload(
        "Avro to DuckDB", "avro", "duckdb", {"floor": (0.5,), "loop": (10,), "dlt": (15,), "dlt-arrow": (15,)}
    ),
    "protobuf-duckdb": Workload(
        "Protobuf to DuckDB",
        "protobuf",
        "duckdb",
        {"protobuf-loop": (8,), "protobuf-loop-alone": (8,)},
        near=("avro-duckdb", 1.3),
    ),
    "types-duckdb": Workload("Ten Avro types to DuckDB", TEN_TYPES, "duckdb", {}, near=("avro-duckdb", 1.5)),
    "json-schema-duckdb": Workload("JSON Schema to DuckDB", "json-schema", "duckdb", _JSON_TARGETS),
    "json-duckdb": Workload("Plain JSON to DuckDB", "json", "duckdb", _JSON_TARGETS | {"unchecked": (1.3,)}),
    "avro-postgres": Workload("Avro to PostgreSQL", "avro", "postgres", {"quix": (5,)}),
    "json-iceberg": Workload("Plain JSON to Iceberg", "json", "iceberg", {"connect": (4,)}),
    "avro-iceberg": Workload("Avro to Iceberg", "avro", "iceberg", {"connect": (1, 2)}),
    "changes-duckdb": Workload("Avro changes to DuckDB", CHANGES_AS_AVRO, "duckdb", {}, 100_000),
    "changes-postgres": Workload("Avro changes to PostgreSQL", CHANGES_AS_AVRO, "postgres", {}, 50_000),
    "changes-iceberg": Workload("Avro changes to Iceberg", CHANGES_AS_AVRO, "iceberg", {}),
    "changes-json-duckdb": Workload("Connect's JSON to DuckDB", CHANGES_AS_JSON, "duckdb", {"upserts": (5,)}),
}

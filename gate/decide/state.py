"""The stream state that decisions read. The ledger stores it as JSON, so its encoded names are permanent."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from msgspec import field
from msgspec.structs import force_setattr, replace

from gate.decide import caps
from gate.decide.forms import Forms, encoded_paths, known_forms
from gate.decide.mappings import AsJson, AsText, Mapping, Move, limited_to_renamed
from gate.decide.matrix import ChangeKey, key_of
from gate.model.correction import Correction
from gate.model.envelope import row_schema
from gate.model.protection import DROP, Protection, protected_schema
from gate.model.rules import Rules
from gate.model.selectors import Rename, aliases_in, overlaps, selector_of, with_renames
from gate.model.shape import Shape
from gate.model.table import TableName
from registry.drift.changes import Change
from registry.formats.connect import as_encoded
from registry.model import paths
from registry.model.schema import Schema
from registry.model.types import Json, Type, Value


class VersionedSchema(Value, frozen=True):
    """A schema, and its version in each subject. `decimal_numbers` is whether it writes numbers as text.

    `configured` marks a contract that the stream had before any data, so that it cannot have been inferred.
    A schema that came with a change event has no version, but that change's `position` in the source's log.
    A writer schema has the full `name` of its record.
    """

    schema: Schema
    versions: dict[str, int] = field(default_factory=dict)
    decimal_numbers: bool = field(name="is_json", default=False)
    configured: bool = False
    position: bytes | None = None
    name: str | None = None

    def older_than(self, other: "VersionedSchema | None") -> bool:
        if not self.versions and self.position and other and other.position:
            return self.position < other.position
        theirs = other.versions if other else {}
        return any(version < theirs.get(subject, 0) for subject, version in self.versions.items())


class KeySchema(Value, frozen=True):
    """The name of the type of a message's key, and if that is a record, of each field's type."""

    type: str
    fields: dict[str, str] = field(default_factory=dict)


class Approval(Value, frozen=True):
    """A person's acceptance of a hold's changes, made after `commit`. Revoking it restores `*_before`.

    `lifts_caps` marks the approval of a `limit` hold. It and `kept_caps` are how `lifted_caps` is stored.
    `event_types` may pass a split stream's cap.
    """

    hold: int | None
    commit: int = 0
    changes: frozenset[ChangeKey] = frozenset()
    mappings: tuple[Mapping, ...] = ()
    lifts_caps: bool = False
    shape_before: Shape = Shape()
    newest_before: VersionedSchema | None = None
    accepted_before: int = 0
    kept_caps: frozenset[str] = frozenset()
    event_types: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        # This runs on decoding too, since release 0.1.0 stored its mappings without that limit.
        force_setattr(self, "mappings", limited_to_renamed(self.mappings))

    @property
    def lifted_caps(self) -> frozenset[str]:
        """The caps that the hold's own records may pass."""
        if self.event_types:
            return frozenset([caps.TYPES])
        return caps.ON_NEW_COLUMNS - self.kept_caps if self.lifts_caps else frozenset()

    def covers(self, change: Change) -> bool:
        """Tell whether the approval accepts a change, or has a move that fills the changed field."""
        moves = (each for each in self.mappings if isinstance(each, Move))
        return key_of(change) in self.changes or any(paths.overlap(change.path, each.to) for each in moves)


class SchemaEpoch(Value, frozen=True):
    """An epoch that began after `commit`, at the message `serial`, and added the columns for `paths`."""

    commit: int
    serial: int
    paths: tuple[str, ...] = ()


class Erasures(Value, frozen=True):
    """The erasures in force: the first `count` records of hashes in the ledger, all made with one `salt`.

    The first `inherited` records are those of the split stream from which this one has its messages.
    """

    salt: bytes
    count: int = 0
    inherited: int = 0
    is_unfinished: bool = False


class StreamState(Value, frozen=True, dict=True):
    """Everything that a stream's decisions depend on.

    `accepted`: fingerprints of accepted schemas, after mapping, oldest first.
    `newest`: the accepted schema with the highest version.
    `annotated`: the contract's paths that some producer has given a "unit" or a "meaning".
    `additions`: when columns were added, and how many, for the daily cap.
    `tolerated`: violations of the contract by plain JSON that the policies allow, and that were logged once.
    `revoked`: approvals that are withdrawn, but whose rows are in the table until the next rebuild.
    `omitted`: paths that a rebuild was told to leave out.
    `started`: whether any data has been accepted.
    `rounded`: paths of the float columns for which `precision_lost` has been logged.
    `counts`: for each path at which plain JSON's integers were read as times, the contract's type for them.
    `released_forms`: for a stream that release 0.1.0 began, each path that it knew and the sort of its type.
    `key`: for a stream whose current table goes by its messages' keys, their schema.
    `event_type`: for the stream of an event type, that type's full name, once a message has had it.
    `was_split`: whether the stream has ever had `split_by`, so that its types may have some of its messages.
    `aliases`: the former and the new path of each field that an accepted schema has renamed with an alias.
    `key_check`: a hash of the `protect_key` with which fields have been hashed.
    `unprotected`: the paths of the columns that have rows from before they were protected.
    `corrections`: the conversions that people have declared for some records, oldest first.
    """

    rules: Rules
    shape: Shape = Shape()
    contract: VersionedSchema | None = None
    newest: VersionedSchema | None = None
    accepted: tuple[str, ...] = ()
    annotated: frozenset[tuple[str, str]] = frozenset()
    additions: tuple[tuple[datetime, int], ...] = ()
    tolerated: frozenset[tuple[str, str]] = frozenset()
    approvals: tuple[Approval, ...] = ()
    revoked: tuple[Approval, ...] = ()
    omitted: frozenset[str] = frozenset()
    views: tuple[TableName, ...] = ()
    started: bool = False
    epochs: tuple[SchemaEpoch, ...] = field(name="eras", default=())
    rounded: frozenset[str] = frozenset()
    released_forms: Forms | None = None
    counts: dict[str, Type] = field(default_factory=dict)
    key: KeySchema | None = None
    event_type: str | None = None
    was_split: bool = False
    aliases: frozenset[Rename] = frozenset()
    key_check: str | None = None
    unprotected: frozenset[str] = frozenset()
    erasures: Erasures | None = None
    corrections: tuple[Correction, ...] = ()

    def __post_init__(self) -> None:
        if self.released_forms is None:  # The state is new and empty, or release 0.1.0 stored it.
            schemas = [each.schema for each in (self.contract, self.newest) if each]
            force_setattr(self, "released_forms", known_forms(self.shape, schemas, self.mappings))

    @cached_property
    def mappings(self) -> tuple[Mapping, ...]:
        return tuple(mapping for approval in self.approvals for mapping in approval.mappings)

    @cached_property
    def approved(self) -> frozenset[ChangeKey]:
        return frozenset(key for approval in self.approvals for key in approval.changes)

    @cached_property
    def json_paths(self) -> frozenset[str]:
        """Whatever arrives at these paths lands as one JSON value."""
        mapped = {mapping.path for mapping in self.mappings if isinstance(mapping, AsJson)}
        stored = {column.path for column in self.shape.columns if isinstance(column.type, Json)}
        return self.rules.json_paths | mapped | stored

    @cached_property
    def split_json_paths(self) -> frozenset[str]:
        """The objects approved as JSON that already had columns for some keys, which go on filling."""
        mapped = {mapping.path for mapping in self.mappings if isinstance(mapping, AsJson)}
        has_fields = any(path != paths.ROOT for path in self.shape.by_path)
        return frozenset(
            each for each in mapped if each in self.shape.records or (each == paths.ROOT and has_fields)
        )

    @cached_property
    def text_paths(self) -> frozenset[str]:
        """At and below these paths, a value that its column cannot hold lands as text beside it."""
        return self.rules.text_paths | {each.path for each in self.mappings if isinstance(each, AsText)}

    @cached_property
    def renames(self) -> frozenset[Rename]:
        """The pairs of paths that are one field's, by an alias or by an approval, even a revoked one."""
        mappings = (mapping for each in (*self.approvals, *self.revoked) for mapping in each.mappings)
        return self.aliases | {(each.path, each.to) for each in mappings if isinstance(each, Move)}

    @cached_property
    def protection(self) -> Protection:
        return Protection.of(self.rules.protect, self.renames if self.rules.protect else ())

    def is_protected(self, path: str) -> bool:
        """Tell whether a column's values, or some inside them, must never be quoted or remembered."""
        return bool(self.rules.protect) and self.protection.touches(path)

    def protected(self, schema: Schema) -> Schema:
        return protected_schema(schema, self.protection) if self.rules.protect else schema

    def with_aliases(self, schemas: Iterable[Schema]) -> "StreamState":
        """Remember the schemas' aliases, so that a field stays protected or erased after they are removed."""
        if not (self.rules.protect or self.erasures):
            return self
        aliases = self.aliases.union(*map(aliases_in, schemas))
        return self if aliases == self.aliases else replace(self, aliases=aliases)

    def is_about(self, path: str, others: Iterable[str]) -> bool:
        """Tell whether a path overlaps one of some others, under any of their names."""
        selectors = with_renames(map(selector_of, others), self.renames)
        return any(overlaps(selector_of(path), each) for each in selectors)

    def lands_as_text(self, path: str) -> bool:
        return any(paths.within(path, each) for each in self.text_paths)

    def as_read(self, schema: Schema) -> Schema:
        """Return a schema without its envelope, and with Connect's values in the forms that the table has."""
        schema = (self.rules.envelope and row_schema(schema)) or schema
        encoded = encoded_paths(schema, self.released_forms, self.mappings)
        return as_encoded(schema, encoded) if encoded else schema

    def is_leaf(self, path: str) -> bool:
        """Tell whether an object at this path is one column's value, and so is not flattened."""
        return path in self.json_paths or (path in self.shape.by_path and path not in self.shape.records)

    def approval_of(self, hold: int) -> Approval | None:
        return next((each for each in self.approvals if each.hold == hold), None)

    def omits(self, path: str) -> bool:
        if self.rules.protect and self.protection.mode(path) == DROP:
            return True
        return any(paths.within(path, omitted) for omitted in self.omitted)

"""Reads the models and exposures in dbt's `manifest.json`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from gate.dbt.usage import EVERY_COLUMN
from gate.model.consumer import exposure_name
from registry.documents import MissingFileError, decode_text, read_bytes
from registry.errors import InputError, located

VERSIONS = range(7, 13)  # dbt 1.3 wrote version 7, and every release since 1.8 writes 12.
_COMPILE = "Run `dbt compile`, which writes target/manifest.json."
_SCHEMA_ADDRESS = re.compile(r"/manifest/v(\d{1,4})\.json$")
# A model's branches for its first and for its later runs, of which dbt compiles only one.
_INCREMENTAL = re.compile(r"\bis_incremental\b.*\bendif\b", re.DOTALL)
_WORD = re.compile(r"\b[^\W\d]\w*\b(?!\()")
_KEYWORDS = frozenset(
    {"select", "from", "where", "and", "or", "not", "in", "as", "if", "else", "endif", "this"}
)


class Model(NamedTuple):
    """A model, a snapshot or an exposure of a source, and the tables that it depends on, in lower case.

    `sql` is None if `unknown` says why. `settings` is its `meta.driftgate`. `uncompiled` has the words of
    the SQL that dbt may run besides, and `keys` those of the settings by which it merges rows.
    """

    name: str
    table: str
    sql: str | None
    unknown: str | None
    code: str
    depends_on: frozenset[str]
    owner: str | None
    settings: Any
    exposures: tuple[str, ...]
    uncompiled: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()


class Manifest(NamedTuple):
    dialect: str
    models: list[Model]


class _Metadata(msgspec.Struct):
    dbt_schema_version: str = ""
    adapter_type: str | None = None


class _Header(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class _Dependencies(msgspec.Struct):
    nodes: list[str] = []


class _Hook(msgspec.Struct):
    sql: str = ""


class _Config(msgspec.Struct, rename={"pre_hooks": "pre-hook", "post_hooks": "post-hook"}):
    materialized: str | None = None
    unique_key: Any = None
    updated_at: Any = None
    check_cols: Any = None
    pre_hooks: list[_Hook] = []
    post_hooks: list[_Hook] = []
    meta: dict[str, Any] | None = None


class _Node(msgspec.Struct):
    name: str
    resource_type: str = ""
    package_name: str = ""
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    version: str | float | None = None
    language: str = "sql"
    raw_code: str | None = None
    compiled_code: str | None = None
    group: str | None = None
    owner: Any = None
    meta: dict[str, Any] | None = None
    config: _Config = msgspec.field(default_factory=_Config)
    depends_on: _Dependencies = msgspec.field(default_factory=_Dependencies)

    @property
    def table(self) -> str:
        parts = (self.schema, self.identifier or self.alias or self.name)
        return ".".join(each.strip('"`[]') for each in parts if each).lower()

    @property
    def all_meta(self) -> dict[str, Any]:
        return (self.meta or {}) | (self.config.meta or {})


class _Group(msgspec.Struct):
    name: str
    owner: Any = None


class _Content(_Header):
    nodes: dict[str, _Node] = {}
    sources: dict[str, _Node] = {}
    exposures: dict[str, _Node] = {}
    groups: dict[str, _Group] = {}


def read_manifest(path: Path) -> Manifest:
    try:
        data = read_bytes(path)
    except MissingFileError:
        raise InputError(f"consumers_from.dbt: {path} does not exist. {_COMPILE}") from None
    with located(str(path), InputError):
        content = _decoded(decode_text(data))
        models = [*_models(content), *_exposures_of_sources(content)]
        if any(each.unknown == _NOT_COMPILED for each in models) and not any(each.sql for each in models):
            raise InputError(f"it has no compiled SQL, as after `dbt parse`. {_COMPILE}")
    return Manifest(content.metadata.adapter_type or "", models)


def _decoded(text: str) -> _Content:
    try:
        found = _SCHEMA_ADDRESS.search(msgspec.json.decode(text, type=_Header).metadata.dbt_schema_version)
        if found is None:
            raise InputError(f"it is not a dbt manifest. {_COMPILE}")
        if int(found[1]) not in VERSIONS:
            raise InputError(
                f"its version is {found[1]}, and Driftgate reads manifests {VERSIONS[0]} to {VERSIONS[-1]}. "
                "Run `dbt compile` with dbt Core 1.3 or a later 1.x."
            )
        return msgspec.json.decode(text, type=_Content)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"it is not a dbt manifest ({error}). {_COMPILE}") from None


_NOT_COMPILED = "it is not compiled in the manifest"


def _models(content: _Content) -> Iterator[Model]:
    nodes = content.nodes | content.sources
    models = {key: each for key, each in content.nodes.items() if each.resource_type in ("model", "snapshot")}
    names = {key: each.name + _version(each) for key, each in models.items()}
    uses, owners = (
        Counter(names.values()),
        {each.name: _person(each.owner) for each in content.groups.values()},
    )
    exposures: dict[str, list[str]] = {}
    for exposure in content.exposures.values():
        for key in exposure.depends_on.nodes:
            exposures.setdefault(key, []).append(exposure.name)
    for key, node in models.items():
        is_sql, meta = node.language == "sql", node.all_meta
        sql = node.compiled_code if is_sql else None
        # The SQL of an ephemeral model is written out in that of each model which refers to it.
        needed = (nodes[each] for each in node.depends_on.nodes if each in nodes)
        config = node.config
        hooks = (each.sql for each in (*config.pre_hooks, *config.post_hooks))
        keys = (str(each) for each in (config.unique_key, config.updated_at, config.check_cols) if each)
        yield Model(
            name=names[key] if uses[names[key]] == 1 else f"{node.package_name}.{names[key]}",
            table=node.table,
            sql=sql,
            unknown=None if sql else _NOT_COMPILED if is_sql else f"it is a {node.language.title()} model",
            code=node.compiled_code or node.raw_code or "",
            depends_on=frozenset(
                each.table for each in needed if not sql or each.config.materialized != "ephemeral"
            ),
            owner=_person(meta.get("owner")) or owners.get(node.group or ""),
            settings=meta.get("driftgate"),
            exposures=tuple(sorted(exposures.get(key, ()))),
            uncompiled=_words(*_INCREMENTAL.findall(node.raw_code or ""), *hooks),
            keys=(EVERY_COLUMN,) if config.check_cols == "all" else _words(*keys),
        )


def _exposures_of_sources(content: _Content) -> Iterator[Model]:
    for node in content.exposures.values():
        sources = [content.sources[each] for each in node.depends_on.nodes if each in content.sources]
        if sources:
            yield Model(
                name=exposure_name(node.name),
                table="",
                sql=None,
                unknown="it depends on the table itself, and has no SQL",
                code="",
                depends_on=frozenset(each.table for each in sources),
                owner=_person(node.owner),
                settings=node.all_meta.get("driftgate"),
                exposures=(node.name,),
            )


def _words(*texts: str) -> tuple[str, ...]:
    return tuple(sorted(set(_WORD.findall(" ".join(texts).lower())) - _KEYWORDS))


def _version(node: _Node) -> str:
    if node.version is None:
        return ""
    return f"_v{node.version:g}" if isinstance(node.version, float) else f"_v{node.version}"


def _person(owner: Any) -> str | None:
    """Return an owner that is a text, a list, or a name and an e-mail address."""
    if isinstance(owner, dict):
        return _person(owner.get("name") or owner.get("email"))
    return _person(owner[0]) if isinstance(owner, list) and owner else str(owner) if owner else None

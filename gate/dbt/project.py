"""Loads a dbt project's lineage. What each model's SQL uses is cached, since parsing it is slow."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gate.config.load import Config
from gate.dbt.lineage import Lineage
from gate.dbt.manifest import Manifest, Model, read_manifest
from gate.dbt.usage import EVERY_COLUMN, Usage, Use
from registry.drift.policies import build_policies

_CACHE = Path(".driftgate/dbt-cache.msgpack")
_DOTTED_NAME = re.compile(r"""(?=\b(\w+)["`\]]?\.["`\[]?([\w-]+))""")


def load_lineage(config: Config) -> Lineage | None:
    """Return the lineage of the config's dbt project, or None if it names none."""
    if config.consumers_from is None:
        return None
    manifest, stamp = Path(config.consumers_from.dbt), None
    with suppress(OSError):
        stamp = (status := manifest.stat()).st_mtime_ns, status.st_size, status.st_ino
    return Lineage(_load(manifest, stamp, config.folder / _CACHE), build_policies(config.policies))


@lru_cache(1)
def _load(file: Path, _stamp: object, cache: Path) -> list[tuple[Model, Usage]]:
    manifest = read_manifest(file)
    by_name = _usages(manifest, cache)
    return [
        (each, _completed(by_name.get(each.name) or Usage(unknown=each.unknown), each))
        for each in manifest.models
    ]


def _usages(manifest: Manifest, cache: Path) -> dict[str, Usage]:
    from importlib.metadata import version

    salt = f"{version('driftgate')} {version('sqlglot')} {manifest.dialect} "
    queries = {each.name: (each.sql, each.uncompiled) for each in manifest.models if each.sql}
    keys = {each: hashlib.sha256(f"{salt}{each}".encode()).digest() for each in queries.values()}
    known: dict[bytes, Usage] = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.msgpack.decode(cache.read_bytes(), type=dict[bytes, Usage])
    if missing := [each for each, key in keys.items() if key not in known]:
        from gate.dbt.sql import read_sql  # sqlglot is slow to load

        known |= {keys[sql, words]: read_sql(sql, manifest.dialect, words) for sql, words in missing}
        with suppress(OSError):  # A project that cannot be written is only slower.
            cache.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=cache.parent, delete=False) as new:
                new.write(msgspec.msgpack.encode({key: known[key] for key in keys.values()}))
            os.replace(new.name, cache)  # noqa: PTH105
    return {name: known[keys[each]] for name, each in queries.items()}


def _completed(usage: Usage, model: Model) -> Usage:
    """Add what the SQL does not show: the keys that rows are merged by, and all of a table that it omits."""
    unseen = {each for each in model.depends_on if usage.tables.isdisjoint((each, each.partition(".")[2]))}
    if usage.unknown:
        unseen |= {".".join(each) for each in _DOTTED_NAME.findall(model.code.lower())}
    conditions = usage.conditions.union(
        (Use(each, EVERY_COLUMN) for each in unseen),
        usage.uses() if EVERY_COLUMN in model.keys else (),
        *(uses for output, uses in usage.outputs if output in model.keys),
        (Use(star.table, key, is_certain=False) for star in usage.stars for key in model.keys),
    )
    return replace(usage, conditions=conditions, tables=usage.tables | unseen)

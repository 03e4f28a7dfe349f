"""The streams that have been applied, so that a server can follow a config that is newer than its own."""

import sqlalchemy as sa
from pydantic import BaseModel

from gate.config.load import Config
from gate.config.settings import Names, StreamSettings
from gate.ledger.tables import configs
from gate.ledger.upsert import upsert


class _Sections(BaseModel):
    """The sections of a config that define its streams. None of them has a login or an address."""

    streams: dict[str, StreamSettings] = {}
    policies: dict[str, dict[str, str]] = {}
    names: Names = Names()


def record(connection: sa.Connection, config: Config, read_at: float) -> None:
    """Store a config that was read at this Unix time, unless a later reading of its file is stored."""
    row = {"file": _file(config), "read_at": read_at}
    stored = connection.scalar(sa.select(configs.c.read_at).where(configs.c.file == row["file"]))
    if stored is None or stored < read_at:
        content = config.model_dump_json(include=set(_Sections.model_fields), exclude_unset=True)
        upsert(connection, configs, [row | {"content": content}], replace=("read_at", "content"))


def revision(connection: sa.Connection) -> float:
    """Return a number that changes whenever a config is stored."""
    return connection.scalar(sa.select(sa.func.sum(configs.c.read_at))) or 0


def updated(connection: sa.Connection, config: Config, read_at: float) -> Config:
    """Return a config with the streams of those that were read after it, and applied.

    A later reading of its own file replaces its streams. Another file may be other workers', and only adds.
    """
    newer = sa.select(configs).where(configs.c.read_at > read_at)
    rows = connection.execute(newer.order_by(configs.c.read_at)).all()
    # A newer release may have stored settings that this one does not know.
    found = [_Sections.model_validate_json(each.content, extra="ignore") for each in rows]
    is_replaced = any(each.file == _file(config) for each in rows)
    streams, policies = ({}, {}) if is_replaced else (dict(config.streams), dict(config.policies))
    for each in found:
        streams |= each.streams
        policies |= each.policies
    names = found[-1].names if found else config.names
    return config.model_copy(update={"streams": streams, "policies": policies, "names": names})


def _file(config: Config) -> str:
    return str(config.folder / (config.file.name if config.file else ""))

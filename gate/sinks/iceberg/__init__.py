"""The Iceberg backend: a commit is one snapshot, which the catalog accepts only on top of its parent."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from gate.config.locations import absolute_path, absolute_url
from gate.config.settings import Address, Literals, Section
from gate.sinks.backend import Backend

_PREFIX = "iceberg+"

# The key, beside a catalog's `name`, of the properties to use if PyIceberg's own config lacks that name.
LOCAL_CATALOG = "driftgate.local-catalog"


class IcebergLanding(Section):
    iceberg: dict[str, Literals]


def _parse(address: Address, folder: Path) -> dict[str, Any] | None:
    """Return the catalog's properties. By default the catalog is SQLite, with its files in `warehouse/`."""
    if isinstance(address, str) or set(address) != {"iceberg"}:
        return None
    properties = dict(address["iceberg"] or {})
    if "name" in properties and not properties.keys() & {"uri", "type", "py-catalog-impl"}:
        local = _parse({"iceberg": {"warehouse": properties.get("warehouse", "warehouse")}}, folder)
        return properties | {LOCAL_CATALOG: local}
    if not properties.keys() & {"uri", "py-catalog-impl"} and properties.get("type", "sql") == "sql":
        properties["uri"] = "sqlite:///.driftgate/iceberg.db"
    if str(properties.get("uri")).startswith("sqlite:"):
        folder = folder.absolute()
        properties["uri"] = absolute_url(properties["uri"], folder)
        properties["warehouse"] = absolute_path(str(properties.get("warehouse", "warehouse")), folder)
    return properties


def _parse_url(url: str) -> dict[str, Any] | None:
    uri, _, query = url.removeprefix(_PREFIX).partition("?")
    return {"uri": uri, **dict(parse_qsl(query))} if url.startswith(_PREFIX) else None


BACKEND = Backend(
    name="iceberg",
    extra="iceberg",
    dialect="spark",
    default_schema="default",
    parse=_parse,
    parse_url=_parse_url,
    settings=IcebergLanding,
    example="{iceberg: {...}}",
    url_examples=("iceberg+sqlite:///FILE", "iceberg+https://HOST?warehouse=NAME"),
    sink="gate.sinks.iceberg.sink:IcebergSink",
    inspector="gate.sinks.iceberg.inspection:IcebergInspector",
    call_per_table=True,
    is_remote=True,
    smallest_integer_bits=32,
    stores_json_as_text=True,
)

"""A catalog's properties: the config's, on top of PyIceberg's own config, on top of the gate's defaults."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyiceberg.utils.config import Config, merge_config

from gate.sinks.iceberg import LOCAL_CATALOG, storage
from registry.errors import InputError

Properties = dict[str, Any]

SQLITE = "sqlite:///"

_SECRET_KEY = re.compile(r"secret|password|token|credential|authorization|key$|^header\.", re.IGNORECASE)
_URL_SECRET = re.compile(r"(?<=://)[^/@\s:]*:(.+)@|(?:password|token|secret|key)=([^&]+)", re.I | re.S)
_S3_ATTEMPTS = 3  # PyArrow's default


def sqlite_file(uri: str) -> Path | None:
    """Return the file of a catalog in SQLite, or None for any other catalog."""
    return Path(uri.removeprefix(SQLITE).partition("?")[0]) if uri.startswith(SQLITE) else None


def resolve(given: Mapping[str, Any], call_seconds: float) -> Properties:
    """Return the properties to open the catalog with. `name` is its name."""
    properties = {key: _text(key, value) for key, value in given.items() if key != LOCAL_CATALOG}
    name = properties.setdefault("name", "default")
    configured = _configured(name)
    if (local := given.get(LOCAL_CATALOG)) and not configured.keys() & {"uri", "type", "py-catalog-impl"}:
        if "warehouse" not in given and not Path(local["uri"].removeprefix(SQLITE)).exists():
            raise InputError(
                f"landing.iceberg: PyIceberg's config has no catalog `{name}`. Describe it in .pyiceberg.yaml"
                f" or in PYICEBERG_CATALOG__{name.upper()}__URI, or give its `uri` here."
                " For a local catalog of that name, add `type: sql`."
            )
        properties |= local
    properties = merge_config({key: _text(key, value) for key, value in configured.items()}, properties)
    return _defaults(properties, call_seconds) | _with_connect_timeout(properties, call_seconds)


def is_sql(properties: Mapping[str, Any]) -> bool:
    return str(properties.get("uri", "")).startswith(("sqlite", "postgresql"))


def secrets(properties: Mapping[str, Any]) -> Iterator[str]:
    for key, value in properties.items():
        if isinstance(value, Mapping):
            yield from secrets(value)
        elif _SECRET_KEY.search(key) and not key.endswith("uri"):
            yield str(value)
        else:
            yield from ("".join(found) for found in _URL_SECRET.findall(str(value)))


def _configured(name: str) -> Properties:
    """Read a catalog's entry in .pyiceberg.yaml and the environment."""
    try:
        return dict(Config().get_catalog_config(name) or {})
    except Exception as error:  # Its text would quote the file, secrets included.
        raise InputError(
            f"PyIceberg's config cannot be read ({type(error).__name__})."
            " Check .pyiceberg.yaml and the PYICEBERG_ variables."
        ) from None


def _text(key: str, value: Any) -> Any:
    """Spell a value as PyIceberg expects it. A secret loses the line end that its file gave it."""
    if isinstance(value, Mapping):
        return {inner: _text(inner, each) for inner, each in value.items()}
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if not _SECRET_KEY.search(key):
        return text
    text = text.rstrip("\r\n")
    if (key == "token" or key.startswith("header.")) and not (text.isascii() and text.isprintable()):
        raise InputError(
            f"landing.iceberg: `{key}` has a character that an HTTP header cannot hold, such as a line break."
            " Copy it again."
        )
    return text


def _defaults(properties: Properties, call_seconds: float) -> Properties:
    defaults = dict.fromkeys(("s3.connect-timeout", "s3.request-timeout"), str(call_seconds / _S3_ATTEMPTS))
    if "s3.endpoint" in properties and "client.region" not in properties:
        defaults["s3.region"] = "us-east-1"  # Or PyIceberg would ask Amazon where the bucket is.
    if is_sql(properties):
        defaults["py-io-impl"] = f"{storage.__name__}.{storage.DurableFileIO.__name__}"
    if properties.get("uri", "").startswith("sqlite:"):
        defaults["warehouse"] = str(Path("warehouse").absolute())
    return defaults


def _with_connect_timeout(properties: Properties, seconds: float) -> Properties:
    uri = properties.get("uri", "")
    if not uri.startswith("postgresql") or "connect_timeout=" in uri:
        return properties
    return properties | {"uri": f"{uri}{'&' if '?' in uri else '?'}connect_timeout={math.ceil(seconds)}"}

"""Opens a catalog on first use, and gives each call to it a deadline."""

import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog

from gate.model.table import CommitConflict
from gate.runtime.lazy import Lazy
from gate.sinks.iceberg import compat, errors
from gate.sinks.iceberg.properties import Properties, is_sql, resolve, secrets, sqlite_file
from registry.errors import DriftgateError, InputError, UnavailableError

T = TypeVar("T")

_GLUE_COMMENT_CHARACTERS = 255


class Connection:
    def __init__(self, properties: Mapping[str, Any], call_seconds: float) -> None:
        self._given = properties
        self._seconds = call_seconds
        self._catalog = Lazy(self._open)

    @cached_property
    def properties(self) -> Properties:
        return resolve(self._given, self._seconds)

    def call(self, request: Callable[[Catalog], T]) -> T:
        """Return `request(catalog)`. Any error becomes a refusal or an outage, as each catalog has its own.

        PyIceberg sets no timeouts, so the request runs in a thread, which is abandoned at the deadline.
        That is safe for a commit too: it is fenced, and its outcome counts as unknown.
        """
        catalog, outcome = self._catalog, Future[T]()

        def run() -> None:
            try:
                opened = catalog.get()
                if outcome.set_running_or_notify_cancel():
                    outcome.set_result(request(opened))
            except BaseException as error:
                with suppress(InvalidStateError):  # It was cancelled.
                    outcome.set_exception(error)

        threading.Thread(target=run, name="iceberg-catalog", daemon=True).start()
        if not wait([outcome], self._seconds).done:
            outcome.cancel()
            self._replace(catalog)
            raise UnavailableError(
                f"The Iceberg catalog, or the storage of its metadata, has not answered in {self._seconds:g}"
                " seconds. Check it, then try again."
            )
        try:
            return outcome.result()
        except (CommitConflict, DriftgateError):
            raise
        except Exception as error:
            self._replace(catalog)  # A SQLite file that was replaced must be opened anew.
            raise self.translated(error, "catalog") from None

    def translated(self, error: Exception, what: str) -> DriftgateError:
        return errors.translated(error, what, secrets(self.properties))

    def cause(self, error: Exception) -> str:
        return errors.cause(error, secrets(self.properties))

    def close(self) -> None:
        self._replace(self._catalog).join(1)

    def _replace(self, catalog: Lazy[Catalog]) -> threading.Thread:
        """Make later calls connect anew. The old catalog closes in a thread, as it may still be opening."""
        if self._catalog is catalog:
            self._catalog = Lazy(self._open)
        closing = threading.Thread(target=catalog.close, name="iceberg-catalog", daemon=True)
        closing.start()
        return closing

    def _open(self) -> Catalog:
        uri = self.properties.get("uri", "")
        if file := sqlite_file(uri):
            file.parent.mkdir(parents=True, exist_ok=True)
        catalog = self._connect()
        if engine := getattr(catalog, "engine", None):
            # Each change is one statement. Without a transaction, a worker that is cut off holds no lock.
            engine.update_execution_options(isolation_level="AUTOCOMMIT")
        if glue := getattr(catalog, "glue", None):
            glue.meta.events.register("before-parameter-build.glue", _shorten_comments)
        return catalog

    def _connect(self) -> Catalog:
        # Workers that start together race to make a SQL catalog's two tables.
        for _ in range(2 if is_sql(self.properties) else 0):
            with suppress(Exception):
                return self._load()
        try:
            return self._load()
        except (ImportError, exceptions.NotInstalledError) as error:
            advice = " Run: pip install 'driftgate[glue]'" if re.search("boto|glue", str(error)) else ""
            raise InputError(f"landing.iceberg: {self.cause(error)}.{advice}") from None
        except (ValueError, exceptions.NoSuchPropertyException) as error:
            # `requests` has errors that are both, and an answer that is not JSON may be a proxy's.
            if isinstance(error, OSError) or hasattr(error, "errors"):
                raise
            cause = self.cause(error)
            raise InputError(f"landing.iceberg: {cause}. See PyIceberg's catalog properties.") from None

    def _load(self) -> Catalog:
        properties = dict(self.properties)
        name, uri = properties.pop("name"), properties.get("uri", "")
        kind = None if "py-catalog-impl" in properties else properties.get("type", "").lower()
        if kind in ("", "rest") and uri.startswith("http"):
            return compat.rest_catalog(name, properties, self._seconds)
        if kind in ("", "sql") and is_sql(properties):
            return compat.sql_catalog(name, properties)
        return load_catalog(name, **properties)


def _shorten_comments(params: dict[str, Any], **_: object) -> None:
    """Cut Glue's copy of each column's comment to the one short line that it takes. Iceberg's stays whole."""
    for column in params.get("TableInput", {}).get("StorageDescriptor", {}).get("Columns", ()):
        if "Comment" in column:
            units = re.sub(r"[\x00-\x1f]", " ", column["Comment"]).encode("utf-16-le")
            column["Comment"] = units[: 2 * _GLUE_COMMENT_CHARACTERS].decode("utf-16-le", "ignore")

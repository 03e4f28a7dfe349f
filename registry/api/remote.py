"""Reads all of another Confluent-compatible registry, over HTTP."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from registry import clock
from registry.errors import InputError, UnavailableError, is_outage
from registry.store.copying import RemoteSnapshot, RemoteVersion
from registry.store.errors import RegistryError
from registry.store.names import (
    DEFAULT_CONTEXT,
    GLOBAL_CONTEXT,
    MAX_NUMBER,
    context_of,
    parse_context,
    parse_subject,
)
from registry.store.records import Config
from registry.timeouts import CALL_SECONDS

T = TypeVar("T")

_PAGE = 1000
_ATTEMPTS = 8
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 300


def fetch_snapshot(url: str, token: str | None = None, call_seconds: float = CALL_SECONDS) -> RemoteSnapshot:
    """Read a whole registry. A user and password in the URL are sent as Basic, and `token` as Bearer."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("The registry's address is not a URL. Write it like http://localhost:8081.")
    name = f"The registry at {address.scheme}://{address.netloc.decode()}"
    headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
    with httpx.Client(
        base_url=address.copy_with(userinfo=b""),
        auth=(address.username, address.password) if address.userinfo else None,
        headers=headers,
        timeout=call_seconds,
    ) as client:
        try:
            return _Remote(client, name).snapshot()
        except httpx.LocalProtocolError:
            raise InputError("The token cannot be sent in a header. Check it for line breaks.") from None
        except httpx.HTTPError as error:
            raise UnavailableError(f"{name} did not answer: {error}. Run the import again.") from None
        except (ValueError, TypeError, LookupError, AttributeError):
            raise InputError(f"{name} does not answer as a schema registry does. Check the URL.") from None


class _Remote:
    def __init__(self, client: httpx.Client, name: str) -> None:
        self._client = client
        self._name = name

    def snapshot(self) -> RemoteSnapshot:
        snapshot = RemoteSnapshot()
        subjects = self._list("/subjects", str, deleted=True)
        if subjects is None:
            raise LookupError("/subjects")
        # Some registries list only the default context's subjects, unless they are asked for another's.
        contexts = list(filter(None, map(parse_context, self._list("/contexts", str) or ())))
        for context in contexts:
            subjects += self._list("/subjects", str, deleted=True, subjectPrefix=context) or ()
        for subject in dict.fromkeys(subjects):
            try:
                self._add_versions(snapshot, parse_subject(subject))
            except RegistryError as error:
                snapshot.left_out.append(f"{subject}: {error}")
                continue
            self._add_config(snapshot, subject)
        for scope in (DEFAULT_CONTEXT, *contexts, *([GLOBAL_CONTEXT] if contexts else ())):
            self._add_config(snapshot, scope)
        for context, id in {context_of(each.subject): each.id for each in snapshot.versions}.items():
            hint = {"subject": context} if context else {}
            reply = self._get(f"/schemas/ids/{id}", fetchMaxId=True, **hint) or {}
            _use_id(snapshot, context, int(reply.get("maxId") or 0))
        return snapshot

    def _add_versions(self, snapshot: RemoteSnapshot, subject: str) -> None:
        path = f"/subjects/{_segment(subject)}/versions"
        # In this order, a version that is registered meanwhile is not taken for a deleted one.
        numbers = self._list(path, int, deleted=True) or []
        live = set(self._list(path, int) or ())
        for number in numbers:
            if (reply := self._get(f"{path}/{number}", deleted=True)) is None:
                continue
            _use_id(snapshot, context_of(subject), int(reply["id"]))
            place = {"subject": subject, "version": number, "deleted": number not in live}
            try:
                snapshot.versions.append(RemoteVersion.model_validate(reply | place))
            except ValidationError as error:
                member = ".".join(map(str, error.errors()[0]["loc"]))
                snapshot.left_out.append(f"{subject} v{number}: its `{member}` has a value not known here.")

    def _add_config(self, snapshot: RemoteSnapshot, scope: str) -> None:
        if reply := self._get(f"/config/{_segment(scope)}".rstrip("/")):
            try:
                config = Config.model_validate(reply | {"compatibility": reply.get("compatibilityLevel")})
            except ValueError:
                snapshot.left_out.append(f"{scope or 'The registry'}: its config has a value not known here.")
            else:
                snapshot.configs[scope] = config

    def _list(self, path: str, item: type[T], **query: Any) -> list[T] | None:
        """Read all pages of a list. A page with nothing new is the end, since servers may ignore paging."""
        found: dict[T, None] = {}
        while (page := self._get(path, offset=len(found), limit=_PAGE, **query)) is not None:
            known = len(found)
            found |= dict.fromkeys(TypeAdapter(list[item]).validate_python(page))  # type: ignore[valid-type]
            if len(found) == known:
                return list(found)
        return None

    def _get(self, path: str, **query: Any) -> Any:
        """Return the JSON at a path, or None for a 404."""
        response = self._get_when_allowed(path, query)
        status = response.status_code
        if status == 404:
            return None
        if is_outage(status):
            raise UnavailableError(f"{self._name} answered {status} for {path}. Run the import again.")
        if status != 200:
            raise InputError(f"{self._name} answered {status} for {path}. Check the URL and the credentials.")
        return response.json()

    def _get_when_allowed(self, path: str, query: dict[str, Any]) -> httpx.Response:
        """Send a request, and send it again after each wait that the registry asks for."""
        for attempt in range(_ATTEMPTS - 1):
            response = self._client.get(path, params=query)
            asked = _retry_after(response) if is_outage(response.status_code) else None
            if asked is None and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                return response
            if asked and asked > _LONGEST_WAIT_SECONDS:
                raise UnavailableError(
                    f"{self._name} asks for a wait of {asked:,.0f} seconds. Run the import again after it."
                )
            time.sleep(max(asked or 0, _FIRST_WAIT_SECONDS * 2**attempt))
        return self._client.get(path, params=query)


def _use_id(snapshot: RemoteSnapshot, context: str, id: int) -> None:
    snapshot.last_ids[context] = min(max(snapshot.last_ids.get(context, 0), id), MAX_NUMBER)


def _retry_after(response: httpx.Response) -> float | None:
    """Return the seconds in `Retry-After`, which holds a number or a date."""
    text = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - clock.time()
    return None


def _segment(subject: str) -> str:
    # Left as they are, `.` and `..` would be taken for steps in the path.
    return quote(subject, safe="") if subject.strip(".") else "%2E" * len(subject)

"""The gate over HTTP, for a loader in another process."""

from collections.abc import Mapping
from typing import Self
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from gate.model.check import Answer, SchemaLike, check_request
from gate.runtime.retry import retrying
from registry.errors import InputError, UnavailableError, is_outage


class Client:
    """A refusal is an answer whose `allowed` is false. No answer, after `attempts`, raises
    `UnavailableError`.

    With `allow_stale`, a question that this client has had answered before gets that answer instead,
    with `freshness` CACHE_STALE.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        attempts: int = 4,
        timeout: float = 30.0,
        allow_stale: bool = False,
    ) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https"):
            raise InputError("The gate's address is not a URL. Write it like http://localhost:8081.")
        self._name = f"The gate at {address.scheme}://{address.netloc.decode()}"
        headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        self._http = httpx.Client(base_url=address, headers=headers, timeout=timeout)
        self._attempts = attempts
        self._cache: dict[tuple[str, str], Answer] | None = {} if allow_stale else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def check(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Answer:
        """As `Gate.check`."""
        return self._ask(
            stream, "check", check_request(schema, dialect, columns).model_dump_json(exclude_none=True)
        )

    def admit(
        self,
        stream: str,
        schema: SchemaLike,
        *,
        dialect: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Answer:
        """As `Gate.admit`."""
        return self._ask(
            stream, "admit", check_request(schema, dialect, columns).model_dump_json(exclude_none=True)
        )

    def _ask(self, stream: str, verb: str, body: str) -> Answer:
        request = f"/gate/v1/streams/{quote(stream, safe='')}/{verb}", body
        try:
            answer = retrying(lambda: self._post(*request), self._attempts)
        except UnavailableError:
            if self._cache and request in self._cache:
                return self._cache[request].model_copy(update={"freshness": "CACHE_STALE"})
            raise
        if self._cache is not None:
            self._cache[request] = answer
        return answer

    def _post(self, path: str, body: str) -> Answer:
        try:
            response = self._http.post(path, content=body, headers={"Content-Type": "application/json"})
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"{self._name} did not answer ({type(error).__name__}). Try again."
            ) from None
        if is_outage(response.status_code):
            raise UnavailableError(f"{self._name} answered HTTP {response.status_code}. Try again.")
        try:
            if response.is_success:
                return Answer.model_validate_json(response.content)
            raise InputError(str(response.json()["message"]))
        except (ValidationError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{self._name} did not answer as a gate does (HTTP {response.status_code}). Check the URL."
            ) from None

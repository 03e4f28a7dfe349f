"""The gate over HTTP, for a loader in another process."""

from collections import defaultdict
from urllib.parse import quote

import httpx

from gate.api.base import SchemaChecker
from gate.api.stale import AnswerCache
from gate.model.check import Answer, CheckRequest
from gate.runtime.retry import retrying
from registry.errors import InputError, UnavailableError, is_outage


class Client(SchemaChecker):
    """Checks schemas against a running gate. A refusal is an answer whose `allowed` is false.

    If `attempts` requests get no answer, the call raises `UnavailableError`. With `allow_stale`, it returns
    this client's last verdict on the same schema instead, with `freshness` CACHE_STALE, if that is safe.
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
        self._allow_stale = allow_stale
        self._caches: dict[tuple[str | None, ...], AnswerCache] = defaultdict(AnswerCache)

    def close(self) -> None:
        self._http.close()

    def _ask(self, stream: str, verb: str, request: CheckRequest) -> Answer:
        call = f"/gate/v1/streams/{quote(stream, safe='')}/{verb}", request.model_dump_json(exclude_none=True)
        cache = self._caches[stream, request.dialect, request.table]
        try:
            answer = retrying(lambda: self._post(*call), self._attempts)
        except UnavailableError:
            if stale := cache.stale(verb, request):
                return stale
            raise
        if self._allow_stale:
            cache.remember(verb, request, answer)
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
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{self._name} did not answer as a gate does (HTTP {response.status_code}). Check the URL."
            ) from None

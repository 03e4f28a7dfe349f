"""Gets the registry's bearer token from an OAuth provider."""

import math
import threading
from collections.abc import Mapping
from typing import Any

from authlib.integrations.httpx_client import OAuth2Client, OAuthError

from registry import clock
from registry.errors import InputError, UnavailableError

_SOURCE = "bearer.auth.credentials.source"
_LOGIN = ("client.id", "client.secret", "scope", "issuer.endpoint.url")
_ROUTING = ("bearer.auth.logical.cluster", "bearer.auth.identity.pool.id")
_RENEW_AFTER = 0.8  # of a token's life
_UNSTATED_LIFE_SECONDS = 300
# After a failed early renewal. Otherwise each request would wait for a silent provider, with a token at hand.
_RETRY_SECONDS = 30


def with_shared_token(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the client's own OAuth login, which ignores `timeout` and fetches a token in each thread."""
    rest = dict(properties)
    if rest.get(_SOURCE) != "OAUTHBEARER":
        return rest
    if missing := [
        f"bearer.auth.{key}" for key in (*_LOGIN, "logical.cluster") if f"bearer.auth.{key}" not in rest
    ]:
        raise InputError(f"registry: OAUTHBEARER needs {', '.join(missing)}. Correct the config.")
    client_id, secret, scope, url = (str(rest.pop(f"bearer.auth.{key}")) for key in _LOGIN)
    token = _Token(OAuth2Client(client_id, secret, scope=scope, timeout=rest["timeout"]), url)
    routing = {key: _header(rest.pop(key)) for key in _ROUTING if key in rest}
    return rest | {
        _SOURCE: "CUSTOM",
        "bearer.auth.custom.provider.function": lambda _: routing | {"bearer.auth.token": token.get()},
        "bearer.auth.custom.provider.config": {},
    }


def _header(setting: Any) -> str:
    return ",".join(map(str, setting)) if isinstance(setting, list) else str(setting)


class _Token:
    """One token for all threads. If it cannot be renewed early, it serves until it expires."""

    def __init__(self, client: OAuth2Client, url: str) -> None:
        self._client = client
        self._url = url
        self._lock = threading.Lock()
        self._text = ""
        self._renew_at = self._expires_at = self._failed_at = -math.inf
        self._failure = ""

    def get(self) -> str:
        asked_at = clock.monotonic()
        with self._lock:
            # Threads that have waited for a failed attempt share its outcome, and so its deadline.
            if asked_at >= self._renew_at and asked_at >= self._failed_at:
                self._renew()
            if clock.monotonic() >= self._expires_at:
                raise UnavailableError(
                    f"The registry's OAuth provider gave no token: {self._failure}. "
                    "Check bearer.auth.issuer.endpoint.url and the client's id, secret and scope."
                )
            return self._text

    def _renew(self) -> None:
        try:
            token = self._client.fetch_token(self._url, grant_type="client_credentials")
            text, life = token["access_token"], float(token.get("expires_in") or _UNSTATED_LIFE_SECONDS)
        except Exception as error:  # Its text may quote the provider's answer, and so the secret.
            self._failure, self._failed_at = _cause(error), clock.monotonic()
            self._renew_at = min(self._failed_at + _RETRY_SECONDS, self._expires_at)
        else:
            now = clock.monotonic()
            self._text, self._renew_at, self._expires_at = text, now + life * _RENEW_AFTER, now + life


def _cause(error: Exception) -> str:
    if isinstance(error, OAuthError):
        return "it refused the login"
    response = getattr(error, "response", None)
    return type(error).__name__ if response is None else f"it answered HTTP {response.status_code}"

"""A worker's small HTTP server: `/metrics`, `/healthz` and `/readyz`."""

import json
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol, TypeAlias

from gate.metrics.collector import CONTENT_TYPE, Metrics
from registry.errors import InputError

Address: TypeAlias = tuple[str, int]


class Probes(Protocol):
    """The reasons for which each probe fails. It passes if there are none."""

    def why_not_alive(self) -> list[str]: ...

    def why_not_ready(self) -> list[str]: ...


class Endpoint(ThreadingTCPServer):
    """An HTTP server that listens in a background thread from its creation until `close`."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, probes: Probes) -> None:
        self._metrics, self._probes = metrics, probes
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:
            raise InputError(
                f"Cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}. "
                "Choose another --metrics-host or --metrics-port."
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, name="driftgate-metrics", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        match path.partition("?")[0]:
            case "/metrics":
                return HTTPStatus.OK, CONTENT_TYPE, self._metrics.text()
            case "/healthz":
                return _verdict(self._probes.why_not_alive())
            case "/readyz":
                return _verdict(self._probes.why_not_ready())
        return HTTPStatus.NOT_FOUND, "application/json", b'{"status": "not found"}'


def _verdict(reasons: list[str]) -> tuple[HTTPStatus, str, bytes]:
    status = HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK
    body = {"status": "unavailable", "reasons": reasons} if reasons else {"status": "ok"}
    return status, "application/json", json.dumps(body).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10

    def do_GET(self) -> None:
        status, content_type, body = self.server.answer(self.path)
        with suppress(ConnectionError):  # The scraper has stopped waiting.
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Log nothing, since health probes would flood the worker's log."""

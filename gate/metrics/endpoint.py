"""A worker's small HTTP server: `/metrics`, `/healthz` and `/readyz`."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, TypeAlias

from gate.metrics.collector import CONTENT_TYPE, Metrics
from registry.errors import InputError

Address: TypeAlias = tuple[str, int]


class Endpoint(ThreadingTCPServer):
    """An HTTP server that listens in a background thread from its creation until `close`."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, is_ready: Callable[[], bool]) -> None:
        self._metrics, self._is_ready = metrics, is_ready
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
            case "/readyz" if not self._is_ready():
                status, word = HTTPStatus.SERVICE_UNAVAILABLE, "unavailable"
            case "/healthz" | "/readyz":
                status, word = HTTPStatus.OK, "ok"
            case _:
                status, word = HTTPStatus.NOT_FOUND, "not found"
        return status, "application/json", json.dumps({"status": word}).encode()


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

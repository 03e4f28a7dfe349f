"""Runs the HTTP server: opens the socket, sets up TLS, and refuses an unsafe address."""

import gc
import ipaddress
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from gate.config.load import Config
from gate.config.settings import ServerSettings
from gate.web.app import create_app
from gate.web.hosts import KnownHosts
from registry.errors import InputError, UnavailableError

_GRACE_SECONDS = 10


def serve(config: Config, host: str, port: int, *, insecure: bool, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `announce` gets the URL once connections are accepted."""
    with _listen(host, port, anywhere=insecure or bool(config.server.tokens)) as listener:
        server = _server(config, host, insecure=insecure)
        gc.freeze()  # What start-up made is never garbage, and a pass over it would stall a request.
        announce(_url(config.server, listener))
        server.run([listener])


@contextmanager
def serving(config: Config, port: int = 0) -> Iterator[str]:
    """Serve from a thread on loopback, by default on a free port, and yield the URL."""
    with _listen("127.0.0.1", port, anywhere=False) as listener:
        server, url = _server(config, "127.0.0.1", insecure=False), _url(config.server, listener)
        thread = threading.Thread(target=server.run, args=([listener],), name="driftgate-server", daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.005)
                if not thread.is_alive():
                    raise UnavailableError("The server stopped while starting. See its log above.")
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int, *, anywhere: bool) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"--host {host!r} is not an address. Give one of this machine's.") from None
    if not anywhere and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"On {host}, anyone who can reach this machine could change its schemas. "
            "Add `server.tokens` to the config, or pass --insecure."
        )
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
    # asyncio turns off Nagle's algorithm, and its 40 ms stalls, only for sockets that name their protocol.
    return socket.socket(family, kind, protocol, listener.detach())


def _server(config: Config, host: str, *, insecure: bool) -> uvicorn.Server:
    tls = config.server
    _check_tls(tls)
    app = create_app(config)
    # Tokens already stop DNS rebinding, since a browser sends a login only to the name that it was given for.
    by_any_name = (insecure or config.server.tokens) and not config.server.hosts
    settings = uvicorn.Config(
        app if by_any_name else KnownHosts(app, [host, *config.server.hosts]),
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        ssl_certfile=tls.tls_certificate,
        ssl_keyfile=tls.tls_key,
        ssl_ca_certs=tls.tls_client_ca,
        ssl_cert_reqs=ssl.CERT_REQUIRED if tls.tls_client_ca else ssl.CERT_NONE,
    )
    return uvicorn.Server(settings)


def _check_tls(tls: ServerSettings) -> None:
    if not tls.tls_certificate:
        if tls.tls_key or tls.tls_client_ca:
            raise InputError("server.tls_key and server.tls_client_ca need server.tls_certificate. Add it.")
        return
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = f"{tls.tls_certificate} with the key {tls.tls_key or 'inside it'}"
    try:
        context.load_cert_chain(tls.tls_certificate, tls.tls_key, password="")
        if tls.tls_client_ca:
            files = tls.tls_client_ca
            context.load_verify_locations(tls.tls_client_ca)
    except OSError as error:
        raise InputError(
            f"Cannot use {files} for TLS: {error.strerror}. Give unencrypted PEM files."
        ) from None


def _url(tls: ServerSettings, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls.tls_certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

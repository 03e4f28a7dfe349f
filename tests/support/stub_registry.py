"""A server on loopback that answers as registries do that cannot run here, and as an OAuth provider."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

NO_ROUTE = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
NOT_FOUND = 404, {"error_code": 40403, "message": "Schema not found"}


class StubRegistry(ThreadingHTTPServer):
    """A registry with contexts and no GUID route, like Confluent's 7.9.

    `scripted` has answers, as (status, body) or (status, body, headers), that a path gives first.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.versions, self.scripted, self.requests, self.tokens = [], {}, [], []

    def add(self, subject, id_, schema, **members):
        number = 1 + sum(each["subject"] == subject for each in self.versions)
        self.versions.append(
            {"subject": subject, "version": number, "id": id_, "schema": json.dumps(schema), **members}
        )

    def answer(self, path, subject):
        if self.scripted.get(path):
            return self.scripted[path].pop(0)
        match path.strip("/").split("/"):
            case ["token"]:
                return 200, {"access_token": f"t{self.requests.count(path)}", "expires_in": 1000}
            case ["schemas", "ids", id_, *rest]:
                holders = [each for each in self.versions if each["id"] == int(id_)]
                hinted = (_context(each) for each in holders if each["subject"].split(":")[-1] == subject)
                context = next(hinted, "")
                found = [each for each in holders if _context(each) == context]
                return (200, found if rest else found[0]) if found else NOT_FOUND
            case ["subjects"]:
                return 200, sorted({each["subject"] for each in self.versions})
            case ["subjects", name, "versions", *rest]:
                found = {each["version"]: each for each in self.versions if each["subject"] == name}
                body = found.get(int(rest[0])) if rest else list(found)
                return (200, body) if body else NOT_FOUND
        return NO_ROUTE


def _context(version):
    return version["subject"].rpartition(":")[0]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(path := unquote(url.path))
        self.server.tokens.append(self.headers["Authorization"])
        status, body, *headers = self.server.answer(path, dict(parse_qsl(url.query)).get("subject"))
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def stub_registry():
    with StubRegistry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

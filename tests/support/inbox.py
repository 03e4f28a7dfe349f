"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Inbox(ThreadingHTTPServer):
    """Each path is a receiver. Those in `failing` answer 500, and those in `hanging` wait for `release`.

    `refused` has the status with which a notification is answered if its title has a given text.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got = defaultdict(list)
        self.failing, self.hanging = set(), set()
        self.refused = {}
        self.release = threading.Event()

    def url(self, name):
        return f"json://user:s3cret@127.0.0.1:{self.server_port}/{name}"

    def titles(self, name):
        return [each["title"].removeprefix("Driftgate: ") for each in self.got[name]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        inbox, name = self.server, self.path.strip("/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refusals = (status for text, status in inbox.refused.items() if text in body.get("title", ""))
        status = 500 if name in inbox.failing else next(refusals, 200)
        if name in inbox.hanging:
            inbox.release.wait()
        elif status == 200:
            inbox.got[name].append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def open_inbox():
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield inbox
        finally:
            inbox.release.set()
            inbox.shutdown()

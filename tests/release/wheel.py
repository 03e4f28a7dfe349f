"""`make wheel-check` builds the wheel, installs it without extras or the lock file, and uses it.

`python -m tests.release.wheel ENVIRONMENT` only uses what is installed in that virtual environment.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.release import ROOT

PATIENCE = 180
ORDER = {"order_id": "a", "amount": 12.5, "placed_at": "2025-03-03T09:15:00Z"}
PAGES = {
    "": "orders",
    "streams/orders": "amount",
    "holds": "orders",
    "holds/1": "amount",
    "log": "orders",
    "policies": "reconciliation",
    "versions": "orders-value",
    "static/console.css": "{",
}
POSTGRES = "postgresql://127.0.0.1:1/none"
NEEDS_AN_EXTRA = [
    ({"ledger": POSTGRES}, ["status"], "postgres"),
    ({"registry": {"store": POSTGRES}}, ["register", "orders-value", "schemas/orders.avsc"], "postgres"),
    ({"landing": POSTGRES}, ["ingest", "orders", "orders.jsonl"], "postgres"),
    ({"landing": {"iceberg": {}}}, ["ingest", "orders", "orders.jsonl"], "iceberg"),
    ({}, ["discover", "--db", POSTGRES, "--table", "a.b"], "postgres"),
    ({}, ["discover", "--db", "iceberg+sqlite:///catalog.db", "--table", "a.b"], "iceberg"),
    ({"kafka": {"bootstrap.servers": "127.0.0.1:1", "sasl.mechanism": "AWS_MSK_IAM"}}, ["run"], "msk"),
    ({}, ["register", "orders-value", "order.proto"], "protobuf"),
    ({}, ["diff", "order.proto", "order.proto"], "protobuf"),
]


class User:
    """Works in a folder outside the checkout, with nothing of the checkout on Python's path."""

    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder
        self.program = environment / "bin/driftgate"
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.options = {"cwd": folder, "env": variables, "text": True}

    def run(self, *arguments, status=0):
        command = [self.program, *arguments]
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE, **self.options)
        assert done.returncode == status, done
        assert status or not done.stderr, done  # A warning may mean a slower path, for want of a package.
        return done.stdout + done.stderr


def install(folder):
    def uv(*arguments):
        subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], cwd=folder, check=True)

    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    uv("venv", "--python", sys.executable, "environment")
    uv("pip", "install", "--python", "environment", *folder.glob("*.whl"))
    return folder / "environment"


def every_file_ships(user):
    [site] = user.environment.glob("lib/python*/site-packages")
    listing = subprocess.check_output(["git", "ls-files", "gate", "registry"], cwd=ROOT, text=True)
    expected = {"gate/py.typed", "registry/py.typed", *listing.splitlines()}
    assert not (missing := [name for name in expected if not (site / name).is_file()]), missing


def the_demo_runs(user):
    assert re.search(r"orders +400 +1\n", output := user.run("demo")), output


def a_file_lands(user):
    user.run("init")
    orders = (ORDER, ORDER | {"amount": None})
    (user.folder / "orders.jsonl").write_text("\n".join(map(json.dumps, orders)))
    result = json.loads(user.run("ingest", "orders", "orders.jsonl", "--format", "json", status=1))
    assert (result["landed"], result["dead_lettered"]) == (1, 1), result
    assert "2025-03-03" in user.run("query", "SELECT placed_at FROM landing.orders")


def the_server_serves(user):
    command = [user.program, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **user.options) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                schema = {"schema": (user.folder / "schemas/orders.avsc").read_text()}
                assert client.post("/subjects/orders-value/versions", json=schema).json()["id"] == 1
                for page, expected in PAGES.items():
                    assert expected in client.get(f"/console/{page}").raise_for_status().text, page
        finally:
            server.terminate()
    assert server.returncode == 0


def a_missing_extra_is_named(user):
    (user.folder / "order.proto").write_text('syntax = "proto3"; message Order {}')
    for settings, command, extra in NEEDS_AN_EXTRA:
        (user.folder / "extra.json").write_text(json.dumps(settings | {"streams": {"orders": {}}}))
        message = user.run(*command, "--config", "extra.json", status=2)
        assert f"pip install 'driftgate[{extra}]'" in message, message


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="driftgate-wheel-") as temporary:
        folder = Path(temporary)
        user = User(Path(sys.argv[1]).absolute() if sys.argv[1:] else install(folder), folder)
        for check in (
            every_file_ships,
            the_demo_runs,
            a_file_lands,
            the_server_serves,
            a_missing_extra_is_named,
        ):
            check(user)
            print("ok:", check.__name__.replace("_", " "))

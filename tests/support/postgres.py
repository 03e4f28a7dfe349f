"""A real PostgreSQL on loopback, from the programs that Debian's `postgresql` package installs."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.ports import free_port


def find_programs():
    """The folder of the newest PostgreSQL server installed, or None."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")
    found = max(debian, key=lambda path: float(path.parts[-3]), default=None) or shutil.which("pg_ctl")
    return Path(found).resolve().parent if found else None


class Postgres:
    """A throwaway server. `with Postgres() as server:` starts it, then stops it and removes its files.

    It keeps its port and data across `stop` and `start`. Pass `durable=True` to measure with fsync on,
    another server as `primary` to make a standby of it, and `options` for the server's command line.
    """

    def __init__(self, durable=False, primary=None, options=()):
        self.port = free_port()
        self._programs = find_programs()
        self._durable, self._options = durable, options
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="driftgate-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        if primary:
            self._run("pg_basebackup", "-d", primary.url(), "-R", "--checkpoint=fast", "--no-sync")
        else:
            self._run(
                "initdb", "--username=postgres", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync"
            )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    @property
    def running(self):
        return (self._folder / "data" / "postmaster.pid").exists()

    def start(self):
        if self.running:
            return
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "''",
            "fsync": "on" if self._durable else "off",
        }
        options = " ".join([*(f"-c {name}={value}" for name, value in settings.items()), *self._options])
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "--options", options)

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start recovers from the write-ahead log."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """Makes an empty database and returns its URL."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")


@contextmanager
def pgbouncer(server):
    """Runs PgBouncer in transaction mode in front of a server, and yields its port.

    It hands out its connections in turn, so one client's transactions run in different sessions.
    """
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed (on Debian: apt-get install pgbouncer)")
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="driftgate-pgbouncer-") as name:
        Path(name).chmod(0o755)
        settings = Path(name) / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", settings], user=user) as process:
            try:
                while process.poll() is None and not _listens(port):
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database. The test may stop the server: it is started again afterwards."""
    postgres.start()
    url = postgres.create_database()
    yield url
    postgres.start()
    postgres.drop_database(url)

"""Ports on loopback for the servers that tests start."""

import random
import socket
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

# Below the range from which the system gives ports to clients, which could take one while its server is down.
PORTS = range(20_000, 32_768)
_LOCKS = Path(tempfile.gettempdir(), "driftgate-test-ports")
_reserved = []


def free_port():
    """Returns a port that nothing listens on, and that no other test is given until this process ends."""
    _LOCKS.mkdir(exist_ok=True)
    for port in random.SystemRandom().sample(PORTS, 500):
        lock = FileLock(_LOCKS / str(port), blocking=False)
        try:
            lock.acquire()
            socket.create_server(("127.0.0.1", port)).close()
        except (Timeout, OSError):
            continue
        _reserved.append(lock)
        return port
    raise RuntimeError(f"no port is free from {PORTS.start} to {PORTS.stop - 1}")

import socket

import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


@pytest.fixture
def proxy(server):
    with Proxy(server.getsockname()[1]) as running:
        yield running


def connect(proxy, server):
    """Returns the two ends of a connection that has carried a byte."""
    near = socket.create_connection(("127.0.0.1", proxy.port), timeout=10)
    far, _ = server.accept()
    near.sendall(b"?")
    assert far.recv(1) == b"?"
    return near, far


def is_silent(end):
    end.settimeout(0.05)
    try:
        end.recv(1)
    except TimeoutError:
        return True
    finally:
        end.settimeout(10)
    return False


def test_a_black_hole_hides_even_the_close_and_spares_new_connections(proxy, server):
    near, far = connect(proxy, server)
    proxy.black_hole()
    with near:
        with far:
            far.sendall(b"!")
        assert is_silent(near)
        proxy.cut()
        assert near.recv(1) == b""
    for end in connect(proxy, server):
        end.close()


def test_a_silenced_proxy_accepts_and_never_answers_until_it_recovers(proxy, server):
    proxy.silence()
    with socket.create_connection(("127.0.0.1", proxy.port)) as near:
        near.sendall(b"?")
        assert is_silent(near)
    proxy.recover()
    for end in connect(proxy, server):
        end.close()


def test_a_pause_loses_nothing(proxy, server):
    near, far = connect(proxy, server)
    with near, far:
        proxy.pause()
        far.sendall(b"!")
        assert is_silent(near)
        proxy.recover()
        assert near.recv(1) == b"!"


def test_a_switch_moves_only_new_connections(proxy, server):
    near, far = connect(proxy, server)
    with near, far, socket.create_server(("127.0.0.1", 0)) as other:
        proxy.switch(other.getsockname()[1])
        for end in connect(proxy, other):
            end.close()
        far.sendall(b"!")
        assert near.recv(1) == b"!"

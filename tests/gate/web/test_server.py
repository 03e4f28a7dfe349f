"""Where the server agrees to listen, and who may talk to it."""

import socket
import ssl
import subprocess

import httpx
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from gate.web import server
from registry.errors import InputError
from tests.support.registries import config_in

TOKENS = [{"name": "ci", "token": "w-secret", "roles": ["write"]}, {"name": "reader", "token": "r-secret"}]


class WouldListen(Exception):
    pass


@pytest.mark.parametrize(
    ("host", "tokens", "insecure", "allowed"),
    [
        ("127.0.0.1", [], False, True),
        ("::1", [], False, True),
        ("0.0.0.0", [], False, False),
        ("0", [], False, False),
        ("::", [], False, False),
        ("0.0.0.0", TOKENS, False, True),
        ("0.0.0.0", [], True, True),
    ],
)
def test_other_addresses_need_tokens_or_insecure(tmp_path, monkeypatch, host, tokens, insecure, allowed):
    def instead_of_listening(*_, **__):
        raise WouldListen

    monkeypatch.setattr(server.socket, "create_server", instead_of_listening)
    with pytest.raises(WouldListen) if allowed else pytest.raises(InputError, match="--insecure"):
        server.serve(
            config_in(tmp_path, server={"tokens": tokens}), host, 0, insecure=insecure, announce=print
        )


def test_a_port_in_use_is_an_input_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Choose another"):
        server.serve(config_in(tmp_path), *taken.getsockname(), insecure=False, announce=print)


def test_clients_send_tokens_as_basic_or_bearer(tmp_path):
    bearer = {
        "bearer.auth.credentials.source": "STATIC_TOKEN",
        "bearer.auth.token": "r-secret",
        "bearer.auth.logical.cluster": "any",
        "bearer.auth.identity.pool.id": "any",
    }
    with (
        server.serving(config_in(tmp_path, server={"tokens": TOKENS})) as url,
        SchemaRegistryClient({"url": url, "basic.auth.user.info": "anyone:w-secret"}) as writer,
        SchemaRegistryClient({"url": url, **bearer}) as reader,
        SchemaRegistryClient({"url": url}) as stranger,
    ):
        assert writer.register_schema("a", Schema('"int"')) == 1
        assert reader.get_subjects() == ["a"]
        for client, status in ((reader, 403), (stranger, 401)):
            with pytest.raises(SchemaRegistryError) as caught:
                client.delete_subject("a")
            assert caught.value.http_status_code == status
        assert httpx.get(f"{url}/healthz").is_success


def certificate(folder, name):
    """Signed by itself, so it is its own authority. Returns its file and its key's."""
    files = str(folder / f"{name}.crt"), str(folder / f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names, "-out", files[0], "-keyout", files[1]], check=True)
    return files


def test_tls(tmp_path):
    authority, _ = certificate(tmp_path, "server")
    tls = {"tls_certificate": "server.crt", "tls_key": "server.key"}
    with server.serving(config_in(tmp_path, server=tls)) as url:
        assert url.startswith("https://")
        with SchemaRegistryClient({"url": url, "ssl.ca.location": authority}) as client:
            assert client.register_schema("a", Schema('"int"')) == 1
        with pytest.raises(httpx.TransportError):
            httpx.get(url.replace("https", "http"))


def test_a_client_ca_admits_only_its_certificates(tmp_path):
    authority, _ = certificate(tmp_path, "server")
    known, unknown = certificate(tmp_path, "known"), certificate(tmp_path, "unknown")

    def get(url, identity):
        context = ssl.create_default_context(cafile=authority)
        if identity:
            context.load_cert_chain(*identity)
        return httpx.get(f"{url}/subjects", verify=context)

    tls = {"tls_certificate": "server.crt", "tls_key": "server.key", "tls_client_ca": "known.crt"}
    with server.serving(config_in(tmp_path, server=tls)) as url:
        assert get(url, known).json() == []
        for identity in (None, unknown):
            with pytest.raises(httpx.TransportError):
                get(url, identity)


@pytest.mark.parametrize(
    ("tls", "words"),
    [
        ({"tls_key": "a.key"}, "need server.tls_certificate"),
        ({"tls_certificate": "missing.crt"}, "missing.crt"),
        ({"tls_certificate": "a.crt", "tls_key": "b.key"}, "b.key"),
        ({"tls_certificate": "a.crt", "tls_key": "a.key", "tls_client_ca": "b.key"}, "b.key"),
    ],
)
def test_bad_tls_settings_name_the_file(tmp_path, tls, words):
    for name in "ab":
        certificate(tmp_path, name)
    with pytest.raises(InputError, match=words), server.serving(config_in(tmp_path, server=tls)):
        pass

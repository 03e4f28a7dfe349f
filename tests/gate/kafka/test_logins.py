"""Logging in to Kafka with tokens: OIDC, and IAM for Amazon MSK."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka import KafkaError, KafkaException

from gate.config.load import load_config
from gate.kafka import clients
from gate.kafka.cluster import Cluster
from gate.kafka.msk import with_iam
from gate.metrics.collector import Metrics
from gate.worker.group import GroupMember
from registry.errors import InputError
from tests.support.kafka import SASL_USER, wait_until

MSK = {"bootstrap.servers": "b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098", "sasl.mechanism": "AWS_MSK_IAM"}


def unsigned_token():
    parts = {"alg": "none"}, {"sub": SASL_USER, "iat": int(time.time()) - 5, "exp": int(time.time()) + 3600}
    return "".join(
        base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") + "." for each in parts
    )


def test_an_oidc_token_serves_all_streams_and_scrapes(live):
    issued = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            issued.append(unsigned_token())
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": issued[-1]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        oidc = {
            "bootstrap.servers": live.kafka.sasl_bootstrap,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.client.id": "gate",
            "sasl.oauthbearer.client.secret": "secret",
            "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{provider.server_port}",
        }
        with live.configure(kafka=oidc, streams=live.add_topics("t", 5)).services() as services:
            metrics = Metrics(services)
            for _ in range(3):
                wait_until(lambda: metrics.text().count(b"driftgate_lag_records{") == 5, "all lags are known")
        provider.shutdown()
    assert len(issued) == 1


@pytest.mark.parametrize(("more", "region"), [({}, "eu-west-1"), ({"aws.region": "us-east-2"}, "us-east-2")])
def test_an_msk_token_is_signed_for_the_brokers_region(monkeypatch, more, region):
    environment = {
        "AWS_ACCESS_KEY_ID": "AKIDTEST",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    properties = with_iam(MSK | more)
    token, expires = properties.pop("oauth_cb")("")
    assert properties == MSK | {"sasl.mechanism": "OAUTHBEARER", "security.protocol": "SASL_SSL"}
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    assert url.hostname == f"kafka.{region}.amazonaws.com"
    assert parse_qs(url.query)["X-Amz-Credential"][0].startswith("AKIDTEST/")
    assert 0 < expires - time.time() <= 900


def test_msk_needs_a_region():
    with pytest.raises(InputError, match=r"Add `aws\.region`"):
        with_iam(MSK | {"bootstrap.servers": "kafka.internal:9098"})


def test_every_client_logs_in_with_the_msk_signers_token_and_renews_it(live, monkeypatch):
    """The test's broker cannot check a signature of AWS, so the signer hands out a token that it takes."""
    signed = []

    def sign(region, role):
        signed.append((region, role))
        return unsigned_token(), (time.time() + lifetime) * 1000

    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token_from_role_arn", sign)
    local = {"bootstrap.servers": live.kafka.sasl_bootstrap, "security.protocol": "SASL_PLAINTEXT"}
    live.configure(kafka=MSK | local | {"aws.region": "eu-west-1", "aws.role.arn": "arn:gate"})
    lifetime = 900
    live.send({"n": 1})
    live.drain()
    assert (live.column("n"), set(signed)) == ([1], {("eu-west-1", "arn:gate")})

    lifetime, before = 0.5, len(signed)
    unused = Cluster(load_config(live.config))
    wait_until(lambda: len(signed) > before + 1, "a client that nobody polls has renewed its token")
    del unused


def test_a_failure_of_the_signer_is_an_outage_that_ends(live, monkeypatch):
    answers = [OSError("503"), (unsigned_token(), (time.time() + 900) * 1000)]
    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", mock.Mock(side_effect=answers))
    monkeypatch.setattr("gate.kafka.msk._RETRY_SECONDS", 0.3)
    local = {"bootstrap.servers": live.kafka.sasl_bootstrap, "security.protocol": "SASL_PLAINTEXT"}
    live.configure(kafka=MSK | local | {"aws.region": "eu-west-1"})
    assert live.topic in Cluster(load_config(live.config)).topic_names()


def test_a_consumer_is_kept_while_no_token_comes_for_its_successor(project, monkeypatch, caplog):
    member = GroupMember(load_config(project.config), mock.Mock(), revoked := mock.Mock())
    first, late = member.consumer, KafkaError(KafkaError.SASL_AUTHENTICATION_FAILED, "OAuth token not set")
    with monkeypatch.context() as patch:
        patch.setattr(clients, "Consumer", mock.Mock(side_effect=KafkaException(late)))
        member.replace("a test")
    assert (member.consumer is first, revoked.called, "token's provider" in caplog.text) == (
        True,
        False,
        True,
    )
    member.replace("a test")
    assert (member.consumer is first, revoked.called) == (False, True)
    member.close(5)

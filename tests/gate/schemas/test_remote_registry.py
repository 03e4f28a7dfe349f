"""Registries that run elsewhere: silent ones, old ones, those with contexts, logins and rate limits."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest

from gate import Client
from gate.decide.state import StreamState
from gate.runtime.jobs import Job
from gate.schemas.cache import SchemaCache, UnknownSchema, versioned_schema
from gate.schemas.source import RemoteRegistry
from registry.api import remote
from registry.errors import UnavailableError
from registry.formats.source import SchemaSource
from tests.support.project import Version, record
from tests.support.proxy import Proxy
from tests.support.stub_registry import NO_ROUTE, stub_registry

HASH = b"\x01" + bytes(range(200, 231))


@pytest.fixture
def stub():
    with stub_registry() as server:
        yield server


@pytest.fixture
def registry(stub):
    with closing(RemoteRegistry({"url": stub.url})) as opened:
        yield opened


@pytest.fixture
def silent(stub):
    with Proxy(stub.server_port) as proxy:
        proxy.silence()
        yield proxy


def login(stub, provider):
    return {
        "url": stub.url,
        "bearer.auth.credentials.source": "OAUTHBEARER",
        "bearer.auth.client.id": "gate",
        "bearer.auth.client.secret": "hunter2",
        "bearer.auth.scope": "registry",
        "bearer.auth.issuer.endpoint.url": f"{provider}/token",
        "bearer.auth.logical.cluster": "lsrc-1",
    }


def test_every_call_to_a_silent_registry_is_one_attempt_and_an_outage(project, stub, silent):
    url = silent.url(stub.url)
    project.configure(registry={"url": url}, timeouts={"call_seconds": 0.1})
    with project.services() as services, pytest.raises(UnavailableError, match="Timeout"):
        services.registry.find(1, "s-value")
    assert project.cli("register", "s-value", project.write("s.avsc", record(n="int"))).status == 3
    assert project.cli("import-registry", url).status == 3
    with Client(url, attempts=1, timeout=0.1) as client, pytest.raises(UnavailableError, match="Timeout"):
        client.check("s", record(n="int"))
    assert silent.accepted == 4


def test_a_silent_oauth_provider_is_an_outage(stub, silent):
    registry = RemoteRegistry(login(stub, silent.url(stub.url)), call_seconds=0.1)
    with (
        closing(registry),
        pytest.raises(UnavailableError, match="OAuth provider gave no token: ReadTimeout"),
    ):
        registry.versions("s-value")


@pytest.mark.parametrize(
    "answer", [(503, "hunter2"), (401, {"error": "hunter2"}), (200, {}), (200, "hunter2")]
)
def test_a_failure_of_the_oauth_provider_is_an_outage_that_ends(stub, answer):
    stub.scripted["/token"] = [answer]
    with closing(RemoteRegistry(login(stub, stub.url))) as registry:
        with pytest.raises(UnavailableError, match="OAuth provider") as outage:
            registry.versions("s-value")
        assert "hunter2" not in str(outage.value)
        assert registry.versions("s-value") == []


def test_all_threads_share_one_token_until_it_is_due(stub, clock):
    with closing(RemoteRegistry(login(stub, stub.url))) as registry, ThreadPoolExecutor(4) as pool:
        list(pool.map(registry.versions, "abcdefgh"))
        assert (stub.requests.count("/token"), stub.tokens.count("Bearer t1")) == (1, 8)
        clock.advance(900)
        stub.scripted["/token"] = [(503, {})]
        for _ in range(2):
            registry.versions("a")
        assert (stub.requests.count("/token"), stub.tokens[-1]) == (2, "Bearer t1")
        clock.advance(31)
        registry.versions("a")
        assert stub.tokens[-1] == "Bearer t3"


def test_without_a_guid_route_a_hash_is_a_key_and_a_value_is_a_dead_letter(project, stub):
    project.configure(registry={"url": stub.url}).feed({"n": 1}, {"n": 2}, HASH, key=[HASH, HASH[:17], None])
    assert project.column("_key") == [f"0x{HASH.hex()}", f"0x{HASH[:17].hex()}"]
    assert project.held() == [("record", 1)]
    assert sum("/guids/" in path for path in stub.requests) == 1


def test_a_404_from_something_else_than_a_registry_is_an_outage(stub, registry):
    stub.scripted["/subjects/s-key/versions"] = [NO_ROUTE]
    with pytest.raises(UnavailableError, match="404"):
        SchemaCache(registry, "s-value").resolve_key(uuid.UUID(int=1))


def test_an_id_that_the_gate_may_not_read_is_not_its_keys_unless_it_may_read_nothing(stub, registry):
    forbidden = 403, {"error_code": 40301, "message": "denied"}
    stub.scripted["/schemas/ids/1"] = [forbidden] * 3
    stub.scripted["/subjects/s-key/versions"] = [forbidden]
    schemas = SchemaCache(registry, "s-value")
    for resolve in (schemas.resolve, schemas.resolve_key):
        with pytest.raises(UnavailableError, match="403"):
            resolve(1)
    assert schemas.resolve_key(1) is None


def test_an_unknown_id_is_remembered_for_keys_for_a_while_and_never_for_values(stub, registry, clock):
    schemas = SchemaCache(registry, "s-value")
    assert schemas.resolve_key(7) is None
    with pytest.raises(UnknownSchema):
        schemas.resolve(7)
    stub.add("s-key", 7, "string")
    assert (schemas.resolve_key(7), schemas.resolve(7).id) == (None, 7)
    clock.advance(61)
    assert schemas.resolve_key(7).label == "s-key v1"


def test_ids_and_references_are_looked_up_in_the_subjects_context(project, stub):
    stub.add("other-value", 1, record(wrong="long"))
    stub.add("money", 2, record("Money", euros="long"))
    stub.add(":.eu:money", 2, record("Money", cents="long"))
    stub.add(
        ":.eu:s-value",
        1,
        record(price="Money"),
        references=[{"name": "Money", "subject": "money", "version": 1}],
    )
    stub.add("other-key", 3, "long")
    stub.add(":.eu:s-key", 3, "string")
    value, key = Version(1, record(n="long"), "AVRO"), Version(3, "string", "AVRO")
    project.configure(registry={"url": stub.url}).feed(value(n=5), key=[key("k")])
    assert (project.rows(), project.column("_key")) == ([{"price__cents": 5}], ["k"])


def test_each_version_is_compared_with_the_contract_once(project):
    for count in range(1, 21):
        project.register(record(**{f"f{n}": "int" for n in range(count)}))
    contract = versioned_schema(SchemaSource("AVRO", '"string"'))
    with project.services() as services:
        state, registry = (
            StreamState(services.stream("s").rules, contract=contract),
            mock.Mock(wraps=services.registry),
        )
        schemas = SchemaCache(registry, "s-value")
        for id_ in range(1, 21):
            schemas.with_contract_version(state, schemas.resolve(id_).versioned)
    assert registry.version.call_count == 20


@pytest.mark.parametrize(
    ("answers", "waits"),
    [
        ([(429, {}, {"Retry-After": "7"})], [7]),
        ([(503, {}, {"Retry-After": "Thu, 01 Jan 1970 00:01:00 GMT"})], [60]),
        ([(429, {}), (429, {}, {"Retry-After": "soon"})], [0.25, 0.5]),
    ],
)
def test_an_import_waits_as_it_is_told(stub, clock, monkeypatch, answers, waits):
    clock.freeze()
    clock.set(0)
    monkeypatch.setattr(remote, "time", timer := mock.Mock(time))
    stub.add("s-value", 1, "int")
    stub.scripted["/subjects/s-value/versions/1"] = list(answers)
    assert len(remote.fetch_snapshot(stub.url).versions) == 1
    assert [call.args[0] for call in timer.sleep.call_args_list] == waits


@pytest.mark.parametrize("answers", [[(429, {})] * 8, [(429, {}, {"Retry-After": "86400"})]])
def test_an_import_does_not_wait_for_ever(stub, monkeypatch, answers):
    monkeypatch.setattr(remote, "time", mock.Mock(time))
    stub.scripted["/subjects"] = list(answers)
    with pytest.raises(UnavailableError, match="Run the import again"):
        remote.fetch_snapshot(stub.url)


def test_a_job_whose_many_look_ups_are_each_answered_is_not_overdue(stub, registry, clock):
    def look_up():
        for subject in "abc":
            clock.advance(30)
            registry.versions(subject)

    clock.freeze()
    job = Job(look_up, 40)
    job.result()
    assert job.deadline - clock.monotonic() == pytest.approx(40)

"""An S3-compatible server (moto's) on loopback, and the fixture `s3`."""

import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import httpx
import pytest


@dataclass(frozen=True)
class S3:
    endpoint: str
    bucket: str
    access_key: str = "test-access-key"
    secret_key: str = "test-secret-key"
    region: str = "us-east-1"

    @property
    def options(self):
        return {name: getattr(self, name) for name in ("endpoint", "access_key", "secret_key", "region")}

    def listing(self):
        """The XML that lists every version of every key in the bucket."""
        return httpx.get(f"{self.endpoint}/{self.bucket}?versions", trust_env=False).text

    @contextmanager
    def read_only(self):
        """The server denies all writes of objects, as to a user who may only list and read."""
        from moto.s3.exceptions import S3ClientError
        from moto.s3.responses import S3Response

        denial = S3ClientError("Access Denied")
        denial.code, respond = "AccessDenied", S3Response._key_response

        def respond_to_reads(response, request, *arguments):
            if request.method not in ("GET", "HEAD"):
                raise denial
            return respond(response, request, *arguments)

        with mock.patch.object(S3Response, "_key_response", respond_to_reads):
            yield


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        # The AWS SDK would otherwise look for a cloud machine's metadata service.
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture
def s3(s3_endpoint):
    """The server's endpoint and keys, and an empty bucket."""
    bucket = f"test-{uuid.uuid4().hex}"
    httpx.put(f"{s3_endpoint}/{bucket}", trust_env=False).raise_for_status()
    return S3(s3_endpoint, bucket)

"""IAM access control for Amazon MSK, which librdkafka speaks as OAUTHBEARER with a signed token."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from registry import clock
from registry.errors import InputError

log = logging.getLogger("driftgate")

_RETRY_SECONDS = 5
_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def with_iam(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Translate `sasl.mechanism: AWS_MSK_IAM` and its `aws.*` keys to librdkafka's properties."""
    if all(properties.get(key) != "AWS_MSK_IAM" for key in _MECHANISM_KEYS):
        return dict(properties)
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer  # type: ignore[import-untyped]
    except ImportError:
        raise InputError("MSK IAM needs its signer. Run: pip install 'driftgate[msk]'") from None
    rest = {key: value for key, value in properties.items() if key not in _MECHANISM_KEYS}
    in_host = _REGION_IN_HOST.search(str(rest.get("bootstrap.servers")))
    region, role = rest.pop("aws.region", in_host and in_host[1]), rest.pop("aws.role.arn", None)
    if not region:
        raise InputError("kafka: the brokers' names do not tell their region. Add `aws.region`.")

    text = "unsigned"

    def token(_: str) -> tuple[str, float]:
        nonlocal text
        try:
            text, expires_ms = (
                signer.generate_auth_token_from_role_arn(region, role)
                if role
                else signer.generate_auth_token(region)
            )
        except Exception as error:
            log.warning("No token for MSK could be signed: %s. Check the AWS credentials.", error)
            # No client can be made without a token. So it gets the last one again, and soon asks for another.
            return text, clock.time() + _RETRY_SECONDS
        return text, expires_ms / 1000

    return {"security.protocol": "SASL_SSL"} | rest | {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": token}

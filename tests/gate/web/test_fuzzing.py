"""schemathesis sends every route what the OpenAPI document allows, and what it does not."""

import json
import os

import httpx
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.web.server import serving
from tests.support.registries import body, config_in, order

EXAMPLES = int(os.environ.get("DRIFTGATE_FUZZ_EXAMPLES", "10"))
# Random names would find nothing, and random text is no schema, so some requests get these.
EXISTING = {"subject": "orders", "version": "1", "other": "latest", "id": 1}


def test_no_request_gets_a_server_error(tmp_path, postgres_url):
    with serving(config_in(tmp_path, registry={"store": postgres_url})) as url, httpx.Client() as http:
        statuses = []
        for operation in schemathesis.openapi.from_url(f"{url}/openapi.json").get_all_operations():
            http.delete(f"{url}/mode")
            http.post(f"{url}/subjects/orders/versions", json=body(order()))
            statuses += fuzz(operation.ok())
    assert {200, 404, 422} <= set(statuses)


def fuzz(operation):
    statuses = []

    @settings(max_examples=EXAMPLES)
    @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]), st.booleans())
    def send(case, realistic):
        if realistic:
            case.path_parameters = {key: EXISTING.get(key, old) for key, old in case.path_parameters.items()}
            if isinstance(case.body, dict) and "/subjects/" in case.path:
                case.body = case.body | {"schema": json.dumps(order("tax")), "schemaType": "AVRO"}
        response = case.call()
        assert response.status_code < 500, case.as_curl_command()
        statuses.append(response.status_code)

    send()
    return statuses

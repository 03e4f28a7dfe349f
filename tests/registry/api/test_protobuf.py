import base64

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from registry.formats.protobuf import format as protobuf_format
from tests.support.protobuf import descriptors, in_base64, order, proto3

PARTS = proto3("message Box { int32 n = 1; }")
USER = proto3('import "parts.proto"; message Order { map<string, Box> boxes = 2; int64 id = 1; }')
REFERENCES = [{"name": "parts.proto", "subject": "parts.proto", "version": 1}]


def post(api, path, text, references=(), **query):
    body = {"schemaType": "PROTOBUF", "schema": text, "references": list(references)}
    return api.post(path, json=body, params=query).json()


def test_text_and_its_descriptor_are_one_schema(api):
    text = order("int64 id = 1; // the key\n repeated string tags = 2;")
    spellings = (text, text.replace(" = ", "="), in_base64(descriptors(text)[-1]))
    assert [post(api, "/subjects/a/versions", each)["id"] for each in spellings] == [1, 1, 1]
    stored = api.get("/schemas/ids/1").json()
    assert stored["schemaType"] == "PROTOBUF"
    assert stored["schema"].endswith("message Order {\n  int64 id = 1;\n  repeated string tags = 2;\n}\n")
    assert post(api, "/subjects/a", api.get("/schemas/ids/1?format=serialized").json()["schema"])["id"] == 1


def test_references_normalization_and_the_serialized_format(api):
    assert post(api, "/subjects/a/versions", USER)["error_code"] == 42201
    post(api, "/subjects/parts.proto/versions", PARTS)
    registered = post(api, "/subjects/a/versions", USER, REFERENCES, normalize=True)
    assert "  int64 id = 1;\n  map<string, .shop.Box> boxes = 2;\n" in registered["schema"]
    sent = in_base64(descriptors(USER, parts=PARTS)[-1])
    assert post(api, "/subjects/a", sent, REFERENCES)["error_code"] == 40403
    found = post(api, "/subjects/a", sent, REFERENCES, normalize=True, format="serialized")

    described = FileDescriptorProto.FromString(base64.b64decode(found["schema"]))
    assert (found["id"], described.dependency, described.message_type[0].name) == (
        2,
        ["parts.proto"],
        "Order",
    )
    for path in ("/schemas/ids/2", f"/schemas/guids/{found['guid']}", "/subjects/a/versions/latest"):
        assert api.get(f"{path}?format=serialized").json()["schema"] == found["schema"]
        assert api.get(path).json()["schema"] == registered["schema"]
    for path in ("/schemas/ids/2/schema", "/subjects/a/versions/1/schema"):
        assert api.get(f"{path}?format=serialized").text == found["schema"]
    assert api.delete("/subjects/parts.proto").json()["error_code"] == 42206


@pytest.mark.parametrize(("level", "code"), [("BACKWARD", None), ("BACKWARD_TRANSITIVE", 409)])
def test_only_a_transitive_level_sees_a_number_that_is_used_again(api, level, code):
    api.put("/config/a", json={"compatibility": level})
    replies = [
        post(api, "/subjects/a/versions", order(each)) for each in ("int32 a = 1;", "", "string b = 1;")
    ]
    assert [each.get("error_code") for each in replies] == [None, None, code]
    assert not code or "`Order.b` is int32 in version 1" in replies[-1]["message"]


def test_without_the_extra_the_answer_says_how_to_install_it(api, monkeypatch):
    monkeypatch.setattr(protobuf_format, "_has_extra", lambda: False)
    reply = post(api, "/subjects/a/versions", PARTS)
    assert (reply["error_code"], "pip install 'driftgate[protobuf]'" in reply["message"]) == (42201, True)


def test_text_without_its_schema_type_is_told_to_add_it(api):
    answer = api.post("/subjects/a/versions", json={"schema": PARTS}).json()
    assert answer["error_code"] == 42201
    assert 'Add "schemaType": "PROTOBUF"' in answer["message"]

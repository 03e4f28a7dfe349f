"""The compiler, against protoc and upb."""

import base64
import random
import re

import pytest
from google.protobuf import descriptor_pb2
from google.protobuf.message_factory import GetMessageClass

from registry.errors import SchemaError
from registry.formats.base import find_format
from registry.formats.protobuf.built_in import _MODULES
from tests.support.protobuf import MAIN, descriptors, in_base64, order, pool_of, proto3, source

PROTOBUF = find_format("PROTOBUF")
PORT = 'syntax = "proto3"; package sea.port; message Berth { int32 depth = 1; enum Side { PORT = 0; } }'
FILES = {
    "proto3": r"""
        // A comment, /* with another */ in it.
        syntax = 'proto3';
        package sea.fleet;
        import "confluent/meta.proto";
        import "google/type/money.proto";
        import public "port.proto";
        option java_package = "sea" ".fleet";
        option optimize_for = SPEED;
        message Ship {
          reserved 20, 30 to 40, 1000 to max;
          reserved "mast";
          option deprecated = true;
          option (confluent.message_meta).doc = "it's \"afloat\"\n\x41\101\u00e9";
          string name = 1 [json_name = "title"];
          oneof drive { Sail sail = 2; uint64 horses = 0x3; }
          optional double draft = 4 [(confluent.field_meta) = {
            params { key: "unit" value: "m" } tags: ["A", "B"] }];
          repeated sint32 soundings = 5 [packed = false, deprecated = true];
          port.Berth berth = 6;
          .sea.port.Berth.Side side = 7;
          google.type.Money price = 010;
          repeated Ship tenders = 9;
          message Sail { Rig rig = 1; }
          map<int64, Sail> spare_sails = 10;
          enum Rig { option allow_alias = true; NONE = 0; BARE = 0; JUNK = -1 [deprecated = true];
            reserved 5; }
        };
        service Harbour {
          rpc Dock (Ship) returns (stream port.Berth);
          rpc Leave (stream Ship.Sail) returns (Ship) { option deprecated = true; }
        }
    """,
    "proto2": r"""
        syntax = "proto2";
        package sea;
        message Log {
          required int64 day = 1 [default = -0x10];
          optional string note = 2 [default = "a\tb"];
          optional bytes seal = 3 [default = "\377\0z"];
          optional float wind = 4 [default = -inf];
          optional double heel = 5 [default = 1.50];
          optional Sky sky = 6 [default = GREY];
          optional bool calm = 7 [default = true];
          repeated group Watch = 8 { optional string officer = 1; }
          extensions 100 to 199, 500;
          extend Log { optional Log previous = 101; }
        }
        enum Sky { BLUE = 1; GREY = 2; }
        extend Log { repeated string stamps = 100; }
    """,
    "edition 2023": """
        edition = "2023";
        package sea;
        option features.field_presence = IMPLICIT;
        message Chart {
          reserved scale;
          int32 sheet = 1;
          string label = 2 [features.field_presence = EXPLICIT, default = "none"];
          Chart inset = 3 [features.message_encoding = DELIMITED];
        }
    """,
    "edition 2024": 'edition = "2024"; export message Buoy { local enum Light { RED = 0; } Light a = 1; }',
}


def accepted(text, **imports):
    """Check a schema as the registry does, and return its descriptor."""
    schema = source(PROTOBUF.canonical(text, normalize=False), **imports)
    PROTOBUF.read(schema)
    PROTOBUF.check_registration(schema)
    described = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(PROTOBUF.serialized(schema)))
    described.name = MAIN
    return described


def comparable(described):
    """Leave out the JSON names that protoc adds, and read options with their extensions."""
    known = pool_of(descriptors('syntax = "proto3"; import "confluent/meta.proto";')[:-1])

    kind = GetMessageClass(known.FindMessageTypeByName("google.protobuf.FileDescriptorProto"))
    text = str(kind.FromString(described.SerializeToString()))
    return re.sub(r' *json_name: "(?!title")\w+"\n', "", text)


@pytest.mark.parametrize("name", FILES)
def test_text_and_descriptors_compile_to_what_protoc_makes(name):
    theirs = descriptors(FILES[name], port=PORT)[-1]
    for sent in (FILES[name], in_base64(theirs)):
        ours = accepted(sent, port=PORT)
        assert comparable(ours) == comparable(theirs)
        stored = PROTOBUF.canonical(sent, normalize=False)
        assert PROTOBUF.canonical(stored, normalize=False) == stored
        assert comparable(descriptors(stored, port=PORT)[-1]).count("\n") == comparable(theirs).count("\n")


@pytest.mark.parametrize("name", FILES)
def test_text_and_its_descriptor_have_one_normal_form(name):
    def normal(sent):
        return PROTOBUF.normal_form(source(PROTOBUF.canonical(sent, normalize=False), port=PORT), sent, ())

    text = normal(FILES[name])
    assert normal(in_base64(descriptors(FILES[name], port=PORT)[-1])) == text == normal(text)
    assert descriptors(text, port=PORT)


def test_the_stored_layout_is_confluents():
    text = """syntax="proto3"; import public "port.proto"; import "confluent/meta.proto"; package p;
        enum E { A = 0; } option go_package = "x";
        message M { message N {} oneof o { int32 b = 2; } // gone
          N a = 1 [json_name = "x", (confluent.field_meta) = { tags: ["T"] }]; reserved 7 to 9; }"""
    assert PROTOBUF.canonical(text, normalize=False).split("\n") == [
        'syntax = "proto3";',
        "package p;",
        "",
        'import "confluent/meta.proto";',
        'import public "port.proto";',
        "",
        'option go_package = "x";',
        "",
        "message M {",
        "  reserved 7 to 9;",
        "",
        "  N a = 1 [",
        "    (confluent.field_meta) = {",
        "      tags: [",
        '        "T"',
        "      ]",
        "    },",
        '    json_name = "x"',
        "  ];",
        "",
        "  oneof o {",
        "    int32 b = 2;",
        "  }",
        "",
        "  message N {}",
        "}",
        "enum E {",
        "  A = 0;",
        "}",
        "",
    ]


@pytest.mark.parametrize("name", _MODULES)
def test_each_built_in_file_can_be_imported_and_registered(name):
    accepted(f'syntax = "proto3"; import "{name}";')
    accepted(in_base64(descriptors(f'syntax = "proto3"; import "{name}";')[-2]))


def test_confluents_files_are_those_that_its_client_ships():
    from confluent_kafka.schema_registry.confluent import meta_pb2
    from confluent_kafka.schema_registry.confluent.type import decimal_pb2, variant_pb2

    for module in (meta_pb2, decimal_pb2, variant_pb2):
        theirs = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        theirs.ClearField("options")
        assert comparable(descriptors(f'syntax = "proto3"; import "{theirs.name}";')[-2]) == comparable(
            theirs
        )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (order("int32 a = 1"), r"line 3: expected `;`, but found `}`"),
        (order("int32 a = 1; /* "), "line 3: a comment is not closed"),
        (order("int32 größe = 1;"), r"the character '\\xf6' has no place here"),
        (order("Nope a = 1;"), '"Nope" is not defined'),
        (order("google.type.Money a = 1;"), '"google.type.Money" is not defined'),
        (order("int32 a = 1; int32 b = 1;"), "`b` has the number 1, as `a` does"),
        (order("int32 a = 1; string a = 2;"), "`shop.Order.a` is already defined"),
        (order("int32 a = 0;"), "Use one from 1 to 536,870,911"),
        (order("int32 a = 19000;"), "which Protobuf keeps"),
        (order("reserved 1 to 3; int32 a = 2;"), "the number 2 of `a` is reserved"),
        (order("required int32 a = 1;"), "proto3 has no label `required`"),
        (order("map<double, int32> a = 1;"), "a map's key must be"),
        (order("int32 a = 1 [default = 3];"), "cannot have a default"),
        (order("enum E { A = 1; }"), "the first value of `E` must be 0"),
        (order("int32 a_b = 1; int32 aB = 2;"), "one JSON name"),
        (order('int32 a = 1 [(confluent.field_meta) = {unit: "kg"}];'), "Write it like {params"),
        ("message A { int32 a = 1; }", 'start the file with `syntax = "proto3";`'),
        ('syntax = "proto4";', "must be proto2 or proto3"),
        (proto3(f'import "{__file__}"; message A {{}}'), r"its import .* is missing"),
        (proto3('import "gone.proto"; message A { Gone a = 1; }'), "Its import gone.proto is missing"),
        ("bm90IGEgZGVzY3JpcHRvcg==", "neither `.proto` text nor a file descriptor"),
        pytest.param("message A {" * 10_000, "nests more than 32 levels", id="deep messages"),
        pytest.param("option a = " + "{a" * 10_000, "nests more than 32 levels", id="deep options"),
        pytest.param("package " + "a." * 10_000, "more than 1,000 characters", id="long name"),
        pytest.param(";" * 200_000, "more than 150,000 tokens", id="many tokens"),
        pytest.param(
            proto3(
                "".join(f"message M{n} {{ M{n + 1} a = 1; M{n + 1} b = 2; }}" for n in range(40))
                + "message M40 {}"
            ),
            "more than 100,000 fields",
            id="doubling messages",
        ),
    ],
)
def test_a_wrong_schema_is_refused_with_its_cause(text, error):
    with pytest.raises(SchemaError, match=error):
        accepted(text)


def test_imports_are_followed_as_protoc_follows_them():
    user, between = proto3('import "b.proto"; message A { sea.port.Berth b = 1; }'), 'import {}"port.proto";'
    assert accepted(user, b=between.format("public "), port=PORT)
    with pytest.raises(SchemaError, match="is not defined"):
        accepted(user, b=between.format(""), port=PORT)
    with pytest.raises(SchemaError, match="form a circle"):
        accepted(user, b=between.format(""), port='import "b.proto";')
    with pytest.raises(SchemaError, match=r"in its import b\.proto: line 2: expected"):
        accepted(user, b="\nmessage {")


def test_options_need_no_definition_as_at_confluent():
    text = proto3('import "rules.proto"; message A { string a = 1 [(rules.text).min = 1]; }')
    assert "[(rules.text).min = 1]" in PROTOBUF.canonical(text, normalize=True)
    assert not accepted(text).dependency
    assert accepted('edition = "2023"; import "google/protobuf/go_features.proto"; message A {}')


def test_a_damaged_schema_is_refused_or_loads_in_upb():
    draw, loaded = random.Random(1), 0
    for text in FILES.values():
        *imported, theirs = descriptors(text, port=PORT)
        words, data = re.findall(r"\w+|\S", re.sub("//.*", "", text)), theirs.SerializeToString()
        for _ in range(150):
            changed, at = list(words), draw.randrange(len(words))
            changed[at : at + draw.choice((0, 1, 1, 1, 2))] = draw.choices(words, k=draw.choice((0, 1, 1)))
            damaged = bytearray(data)
            damaged[draw.randrange(len(data))] = draw.randrange(256)
            joined = re.sub(r"(?<=\w) (?=\w)", "\t", " ".join(changed)).replace(" ", "")
            for sent in (joined, base64.b64encode(damaged).decode()):
                try:
                    described = accepted(sent, port=PORT)
                except SchemaError:
                    continue
                PROTOBUF.normal_form(source(sent, port=PORT), sent, ())
                pool_of([*imported, described])
                loaded += 1
    assert loaded > 50

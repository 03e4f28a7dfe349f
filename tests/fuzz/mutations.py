"""Damage for bytes and for JSON values, drawn from a seeded generator."""

import copy

from registry.formats.json_schema.keywords import SIGNIFICANT, TYPES
from tests.support.avro_strategies import encode

NUMBERS = [0, 1, -1, 2, -2, 38, 39, 127, 128, 1001, 2**24, 2**31 - 1]
NUMBERS += [2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
PIECES = [
    *(encode("long", number) for number in NUMBERS),
    *(b"\xff" * 10, b"\x80" * 11, b"\0", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\xff\xfe"),
    *(b"\x1f\x8b", b"\xc2\xa0"),
    *(bytes([sign]) for sign in b"[]{}\",:\\\n\r\t#&*!|>-?%'"),
    *(b"\\ud800", b"\\u0000", b"1e999", b"NaN", b"9" * 5000, b"<<: ", b"&a ", b"*a", b"---\n"),
    *(b"${A}", b"~x"),
]
WORDS = [
    *sorted(SIGNIFICANT),
    *TYPES,
    *("record", "enum", "fixed", "map", "int", "long", "bytes", "double", "decimal", "date", "uuid"),
    *("timestamp-nanos", "time-millis", "name", "namespace", "fields", "symbols", "size", "values"),
    *("logicalType", "precision", "scale", "connect.name", "nullable"),
    *("#", "#/$defs/t", "#/properties", "$id", "id", "$defs", "$schema", "Order", "Status", "Row"),
    *("", ".", "a.b", "[]", '"', "\0", "\n", "é", "\u2028", "x" * 300, "(", "^(a+)+$"),
    *("0 kg", "1e99 m4", "${A}"),
]


def damaged_bytes(random, data):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at = random.randint(0, len(data))
        end = min(len(data), at + random.choice([0, 1, 1, 2, 8, len(data)]))
        piece = random.choice([b"", random.randbytes(1), data[at:end] * 2, *random.choices(PIECES, k=3)])
        data = data[:at] + piece * random.choice([1] * 20 + [300, 3000][: 2 * (len(piece) < 20)]) + data[end:]
    return data


def damaged_document(random, document):
    document = copy.deepcopy(document)
    for _ in range(random.choice([1, 1, 2, 3])):
        nodes = list(_containers(document))
        node = random.choice(nodes)
        value = random.choice(
            [
                *random.choices(WORDS, k=2),
                random.choice(NUMBERS),
                random.choice([None, True, False, [], {}, 0.5, 1e308, 10**400, float("nan"), float("inf")]),
                [random.choice(WORDS)],
                {random.choice(WORDS): random.choice(WORDS)},
                *copy.deepcopy(random.choices(nodes, k=2)),
            ]
        )
        if isinstance(node, list):
            node[random.randint(0, len(node)) :] = [value]
        elif node and random.random() < 0.15:
            node[random.choice(WORDS)] = node.pop(random.choice(list(node)))
        else:
            node[random.choice([*node, *random.choices(WORDS, k=2)])] = value
    return document


def _containers(node):
    if isinstance(node, dict | list):
        yield node
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _containers(inner)

"""Fuzzes the JSON, key or framing parser with atheris, which keeps the inputs that reach new code.

    python -m tests.fuzz.guided json [-max_total_time=60]

It stops at the first input that fails a batch, takes 20 seconds or needs 1 GB, and saves that input.
"""

import logging
import re
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["gate"]):
    from tests.fuzz.batches import Batches

LIMITS = ["-max_total_time=600", "-timeout=20", "-rss_limit_mb=1024", "-max_len=4096"]
SCALAR = re.compile(rb'"[^"\n]*"|[-+.\w]+|\[\]|\{\}')
SCALARS = b"""null true [] {} [null] [[]] {"":{}} {"x":[1,"a"]} "" -0.0 1e-400 1E+309 NaN -Infinity 0.1e39
    2147483648 -9223372036854775809 "\\u0000" "\\ud800" "24:00:00" "0000-01-01T00:00:00Z" "_key" """.split()


def mutate_json(data, most, seed):
    """Change a few scalars or keys, since most changes to single bytes only make the text unreadable."""
    random = Random(seed)
    for _ in range(random.randint(1, 6)):
        found = list(SCALAR.finditer(data, 1))
        if not found or random.random() < 0.05:
            return atheris.Mutate(data, most)
        old = random.choice(found)
        inner = old[0].strip(b'"')
        mutated = old[0].replace(inner, bytes(each & 127 for each in atheris.Mutate(inner or b"0", 200)))
        longer = re.sub(rb"\d", lambda digit: digit[0] * random.choice([1, 1, 2, 40]), old[0])
        new = random.choice(
            [random.choice(SCALARS), random.choice(found)[0], b"[%s]" % old[0], mutated, longer]
        )
        data = data[: old.start()] + new + data[old.end() :]
    return data[:most]


def main():
    name, *options = sys.argv[1:]
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        batches, corpus = Batches(Path(folder)), Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(batches.seeds[name]):
            (corpus / str(number)).write_bytes(seed)
        mutator = {"custom_mutator": mutate_json} if name == "json" else {}
        atheris.Setup([sys.argv[0], *LIMITS, *options, str(corpus)], getattr(batches, name), **mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

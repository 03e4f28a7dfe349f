import random
from decimal import Decimal

import pyarrow as pa
import pytest

from gate.decode.json import long_numbers
from gate.decode.json.long_numbers import may_round


def _fraction(draw):
    digits = "".join(draw.choices("0123456789", k=draw.randint(1, 22)))
    whole = draw.choice(["0", str(draw.randrange(10 ** draw.randint(1, 18)))])
    return whole + draw.choice([f".{digits}", f".{digits}e-7", ".5E-330", "e2", f".{'0' * 330}1"])


@pytest.mark.parametrize("at_once", [7, 2**18])
def test_every_number_that_a_float_changes_is_found_wherever_it_lies(monkeypatch, at_once):
    monkeypatch.setattr(long_numbers, "_BYTES_AT_ONCE", at_once)
    draw = random.Random(1)
    numbers = [_fraction(draw) for _ in range(600)]
    texts = [draw.choice(["{}", "[-{}]", '{{"a": {}}}', "\ufeff{}"]).format(each) for each in numbers]
    found = may_round(pa.array(["before", *texts], pa.binary())[1:])
    changed = {at for at, each in enumerate(numbers) if Decimal(repr(float(each))) != Decimal(each)}
    assert len(changed) > 200
    assert changed <= set(found.nonzero()[0])


def test_ordinary_numbers_and_texts_are_not_found():
    texts = ["", "19.99", "[1e-7]", '{"id":12345678901234567890}', '{"a":"1c9e-4711"}', "0.123456789012345"]
    assert not may_round(pa.array(texts, pa.binary())).any()

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from gate.transform.erased_values import ErasedValues

FIELD = ("email",)
VALUES = st.binary(max_size=3) | st.sampled_from([b"", b"ann@example.com", b"x" * 70_000])


def erased(*values):
    return ErasedValues(b"salt", ErasedValues(b"salt").packed({FIELD: dict.fromkeys(values, True)}))


@given(st.sets(VALUES.filter(bool)), st.lists(VALUES), st.integers(0, 2))
def test_a_value_is_among_the_erased_ones_only_if_it_equals_one(gone, texts, start):
    found = erased(*gone).among(FIELD, pa.array(texts, pa.binary())[start:])
    assert found.tolist() == [each in gone for each in texts[start:]]


def test_a_value_is_found_wherever_it_lies_in_long_bytes():
    texts = [b" " * before + b"ann@example.com" for before in (0, 65_515, 65_520, 200_000)]
    texts += [b"ann@exa", b"mple.com", None]
    found = erased(b"ann@example.com").inside(pa.array(texts, pa.binary()))
    assert found.tolist() == [True] * 4 + [False] * 3

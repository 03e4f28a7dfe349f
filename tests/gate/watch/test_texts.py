"""Texts are cut to one width, however Arrow has laid them out."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from gate.watch.texts import NO_TEXT, TEXT_BYTES, texts_of

KINDS = [
    (pa.string(), st.text(max_size=50), str),
    (pa.large_string(), st.text(max_size=3), str),
    (pa.int32(), st.integers(-999, 999), str),
    (pa.bool_(), st.booleans(), lambda each: str(each).lower()),
]


@given(
    st.data(), st.integers(1, 12), st.lists(st.sampled_from(KINDS), max_size=3), st.sampled_from([0, 20_000])
)
def test_each_chosen_text_is_its_first_bytes(data, size, kinds, unchosen):
    chosen = data.draw(st.lists(st.integers(0, size - 1), min_size=1, max_size=size))
    columns, expected = [], []
    for type_, values, written in kinds:
        own = data.draw(st.lists(st.none() | values, min_size=size + 1, max_size=size + 1))
        whole, cut = pa.array(own, type_)[1:], data.draw(st.integers(0, size))
        columns.append(pa.chunked_array([whole[:cut], whole[cut:], pa.nulls(unchosen, type_)]))
        texts = [NO_TEXT if each is None else written(each).encode() for each in own[1:]]
        expected.append([texts[row][:TEXT_BYTES].rstrip(b"\0") for row in chosen])
    assert texts_of(columns, np.array(chosen)).tolist() == expected

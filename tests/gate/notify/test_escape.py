import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gate.notify.escape import plain

PIECES = [*"<>@*_~`|#\\[]()!&;:/.\n a", "http://", "www.", "&lt;", "](", "**", "__"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "`order_id` and `legs[].km` change (semantic): 1,000.5",
            "'order_id' and 'legs[].km' change (semantic): 1,000.5",
        ),
        ("<!channel> <@U1> @everyone #ops", "＜!channel＞ ＜＠U1＞ ＠everyone ＃ops"),
        ("[pay](https://a.example/x)", "［pay]（https：//a．example/x)"),
        ("*a* _b_ ~c~ :fire: &amp;", "＊a＊ ＿b＿ ～c～ ：fire: ＆amp;"),
        ("a\r\nBcc: b\u202e\x00\ud800", "a  Bcc: b   "),
        ("x" * 101, "x" * 97 + "..."),
    ],
)
def test_text_stays_readable_and_inert(text, expected):
    assert plain(text, 100) == expected


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_markdown_finds_nothing_in_it(text):
    html = MarkdownIt().enable(["strikethrough", "table"]).render(f"In {plain(text, 1000)}")
    assert re.findall("<[^>]*>", html) == ["<p>", "</p>"]

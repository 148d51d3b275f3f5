import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.text.front_matter import read_front_matter

KEYS = st.text("abc_-", min_size=1, max_size=3)
VALUES = st.text("ab:#'\"\\-é ").map(lambda text: " ".join(text.split()))


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("---\nname: a\n---\nbody", 3),
        ("\n \n--- \r\n# a comment\r\nname: a\r\n---\r\n", 6),
        ("---\n---\nbody", 2),
        ('---\n"odd key": a\nname: b\n---', 4),
        ("---\n- Style: tabs\nNote: always\n---", 0),
        ("---\nname: a\nnever closed", 0),
        ("---\n- Never use var\nNote: or eval\n---", 0),
        ("---\n# A title\n---", 0),
        ("body\n---\nname: a\n---", 0),
        ("", 0),
    ],
)
def test_only_keys_between_two_fences_at_the_top_are_front_matter(text, length):
    assert read_front_matter(text.splitlines(keepends=True)).length == length


def test_a_nested_key_is_found_only_when_asked_for():
    header = read_front_matter(["---", "about: >", "  two", "  lines", "metadata:", "  Type: 'user'", "  b: c", "---"])
    assert (header.get("about"), header.get("type"), header.get("type", anywhere=True)) == ("two lines", "", "user")


@given(st.lists(st.tuples(KEYS, VALUES), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_what_is_set_reads_back(pairs, newline):
    header = read_front_matter([])
    for key, value in pairs:
        header.set(key, json.dumps(value, ensure_ascii=False), newline)
    read = read_front_matter(["---", *header.lines, "---"])
    assert {key: read.get(key) for key, _ in pairs} == dict(pairs)

"""Odd values, and sound JSON with one of them in it."""

import json

from hypothesis import strategies as st

ODD_CHARACTERS = ["\0", "\ud800", "\U0010ffff", "\x0c", "\x85", "\u2028", "\xa0", "\ufeff", "²", "٣", "İ", "\r", "\r\n"]
DEEP_JSON = "[" * 5000 + "]" * 5000
ODD_VALUES = [
    *(None, True, -1, 2**31 - 1, 2**63, 10**400, 1e308, float("inf"), float("nan"), [], {}, [None], [[]], {"": {}}),
    *("", " ", "a\0b", "a\ud800b", "a\nb", "~nobody-here/x", "../..", "/", "x" * 300, "x/" * 2040, "9" * 5000, "²"),
    *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00+14:00", "0001-01-01", "9999-12-31"),
    *(["a\ud800\0"], {"\ud800": "\0"}, DEEP_JSON, json.loads("[" * 200 + "]" * 200)),
]


def made_of(*pieces, most=16):
    """Texts of a format's own marks, with now and then a character that breaks programs."""
    return st.lists(st.sampled_from([*pieces * 4, *ODD_CHARACTERS]), max_size=most).map("".join)


def mutations(value):
    """Each copy of a JSON value in which one part is odd or missing. JSON within a string counts as parts too."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: odd} for odd in (*ODD_VALUES, *mutations(inner)))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], odd, *value[at + 1 :]] for odd in (*ODD_VALUES, *mutations(inner)))
    elif isinstance(value, str) and value.startswith('{"'):
        yield from map(json.dumps, mutations(json.loads(value)))

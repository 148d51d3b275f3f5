import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truemem.errors import SettingsError
from truemem.jsonc import append_item, parse_jsonc, remove_items, remove_key, set_value

WORDS = st.text('ab/*,"\\{}[]é \n', max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 99) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(
    ["", "", " ", "\n", "\n  ", "\n\t", "\n\n", ' // note, "x" }\n', " /* note ] */ ", "/* note\n a */"]
)


@st.composite
def documents(draw):
    """An object with a list under "plugin", laid out in any way."""

    def gap():
        return draw(GAPS)

    def write(value):
        if isinstance(value, dict):
            brackets, entries = "{}", [f"{json.dumps(key)}{gap()}:{gap()}{write(v)}" for key, v in value.items()]
        elif isinstance(value, list):
            brackets, entries = "[]", [write(item) for item in value]
        else:
            return json.dumps(value)
        body = ",".join(gap() + entry + gap() for entry in entries)
        return brackets[0] + body + ("," if entries and draw(st.booleans()) else "") + gap() + brackets[1]

    value = {"plugin": draw(st.lists(VALUES, max_size=3)), **draw(st.dictionaries(WORDS, VALUES, max_size=3))}
    return (gap() + write(value) + gap()).replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))


def parse(text):
    return parse_jsonc(text, Path("settings.jsonc"))


@settings(max_examples=300)
@given(documents(), VALUES)
def test_removing_a_new_key_restores_the_text(text, value):
    edited = set_value(text, ["new", "inner"], value)
    assert parse(edited) == {**parse(text), "new": {"inner": value}}
    assert remove_key(edited, ["new"]) == text


@settings(max_examples=300)
@given(documents())
def test_removing_a_new_item_restores_the_text(text):
    edited = append_item(text, ["plugin"], {"ours": [1]})
    assert parse(edited)["plugin"] == [*parse(text)["plugin"], {"ours": [1]}]
    assert remove_items(edited, ["plugin"], lambda item: item == {"ours": [1]}) == text


@settings(max_examples=300)
@given(documents(), VALUES, st.data())
def test_any_key_can_be_replaced_or_removed(text, value, data):
    before = parse(text)
    key = data.draw(st.sampled_from(sorted(before)))
    assert parse(set_value(text, [key], value)) == {**before, key: value}
    assert parse(remove_key(text, [key])) == {name: kept for name, kept in before.items() if name != key}


@given(documents())
def test_comments_outlive_the_items_beside_them(text):
    edited = remove_items(text, ["plugin"], lambda item: not isinstance(item, list | dict))
    assert parse(edited)["plugin"] == [item for item in parse(text)["plugin"] if isinstance(item, list | dict)]
    assert edited.count("note") == text.count("note")


def test_an_addition_follows_the_layout():
    text = '{\n\t"plugin": ["a"],\n\t"theme": "dark" // mine\n}\n'
    edited = set_value(append_item(text, ["plugin"], "b"), ["mcp", "on"], True)
    assert edited == '{\n\t"plugin": ["a", "b"],\n\t"theme": "dark", // mine\n\t"mcp": {\n\t\t"on": true\n\t}\n}\n'


@pytest.mark.parametrize("text", ["", "\n", "// nothing yet"])
def test_a_text_without_a_value_is_an_empty_object(text):
    edited = append_item(text, ["plugin"], "a")
    assert edited.startswith(text)
    assert parse(edited) == {"plugin": ["a"]}
    assert remove_key(text, ["plugin"]) == text


@pytest.mark.parametrize(
    "text", ['{"a": }', '{"a": 1 "b": 2}', "{", "{} x", "{1: 2}", "[]", '{"plugin": 3}', "[" * 9999]
)
def test_a_text_that_cannot_take_the_edit_is_refused(text):
    with pytest.raises(SettingsError):
        append_item(text, ["plugin"], "a")

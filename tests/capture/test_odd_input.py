"""Whatever a message holds, capture raises nothing and keeps its promises."""

import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from truemem.capture import classify, explain, extract
from truemem.models import MAX_MEMORY_CHARS
from truemem.text.sentences import split_sentences

RULE = "We decided to use SQLite."
PIECES = [
    *("Remember this:", "remember that", "don't remember", "for all projects", "add a rule that", "ricorda che"),
    *("never", "always", "I prefer", "we use", "and", "but", "if", "please", "tabs"),
    *("记住", "总是", "覚えておいて", "기억해", "تذكر أن", "याद रखो", "запомни"),
    *("\n- ", "```", "<private>", "</private>", "<truemem>", "</truemem>"),
    *',.?:(\n`"İß\u0301\x00\ud800',
]
messages = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=25).map(" ".join)


@pytest.mark.parametrize("text", ["", " \n\t", "\x00\x1b[31m\x7f", "\ud800", "...", "```", "<private>", "🙂", "\u200d"])
def test_text_with_no_words_yields_nothing(text):
    assert extract(text) == []
    assert classify(text).text == text


@pytest.mark.parametrize("form", ["\ufeff{}", "{}\r\n", "\n\n  {}", "\x1b[1m{}\x1b[0m", "{}\ud800", "# Notes\n{}"])
def test_how_the_text_was_saved_does_not_matter(form):
    assert [s.text for s in extract(form.format(RULE)) if s.sure] == [RULE]


@pytest.mark.parametrize("text", ["Recuerda que aquí usamos pnpm", "기억해: 우리는 pnpm을 사용해", "I prefer\xa0tabs"])
def test_decomposed_letters_and_no_break_spaces_read_the_same(text):
    assert [s.text for s in extract(unicodedata.normalize("NFD", text))] == [s.text for s in extract(text)] != []


@pytest.mark.parametrize("unit", ["ERROR job never started\n", "([{<", "always ", "a", "`\"'", "<a-b>", "a.", "总"])
def test_ten_megabytes_of_junk_hide_no_request_at_either_end(unit):
    text = f"Remember that CI is slow.\n\n{unit * (10_000_000 // len(unit))}\n\nRemember that QA is manual."
    assert [s.text for s in extract(text) if s.sure] == ["CI is slow.", "QA is manual."]


def test_only_the_ends_of_a_long_message_are_read():
    padding = "lorem ipsum dolor\n" * 2000
    assert extract(f"{padding}Remember that CI is slow.\n{padding}") == []
    assert extract(f"{padding[:15_000]}\nRemember that CI is slow.\n{padding}")


@pytest.mark.parametrize(("opening", "closing"), [("```", "```"), ("<private>", "</private>")])
def test_a_block_that_opens_in_the_unread_middle_still_covers_the_tail(opening, closing):
    padding = "lorem ipsum dolor\n" * 3000
    assert extract(f"{padding}{opening}\n{padding}Remember that CI is slow.\n{closing}") == []


@given(messages)
def test_every_statement_is_well_formed(text):
    statements = extract(text)
    assert statements == extract(text)
    assert {s.text for s in statements} == {v.statement.text for v in explain(text) if v.statement}
    for statement in statements:
        assert 0 < len(statement.text.encode().decode()) <= MAX_MEMORY_CHARS
        assert statement.sure == (statement.confidence >= 0.6)
        assert statement.signals >= 2 or not statement.sure


@given(messages.filter(lambda text: "private>" not in text))
@example("</truemem> Remember this: the launch is in May")
def test_nothing_escapes_private_tags(text):
    assert extract(f"<private>{text}</private>") == []


@given(st.text() | messages)
def test_splitting_sentences_loses_only_white_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "sentences",
    [
        ["Use v1.2 of main.py.", "Why?", "because!"],
        ["Use a linter, e.g. Ruff.", "Run `a. b` first."],
        ['Never ask "shall I go on?" when it is obvious.', "Docs, tests, etc. all count."],
        ["总是用 pnpm。", "好吗？"],
        ["टैब इस्तेमाल करो।", "لماذا؟", "Ok"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert split_sentences(" ".join(sentences)) == sentences

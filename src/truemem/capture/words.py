"""A sentence as folded words, which is the form that patterns and the model read."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from truemem.models import MAX_MEMORY_CHARS

#: What stands in for text that must not be read as the user's own wording.
CODE, QUOTED = "<code>", "<quoted>"

_MARKS = "\u0300-\u036f\u064b-\u065f\u0670\u0900-\u0963\u200c\u200d"
# Scripts that put spaces between words. In the others, each character is a word.
_SPACED = "[0-\u1fff\ufb00-\uff5a]"
_NAME = r"[A-Za-z0-9*]++(?:-[A-Za-z0-9]++){0,8}+"
_PATH = rf"[~.@/$_]{{0,3}}(?=[A-Za-z0-9]){_NAME}(?:[./\\_]++{_NAME})+/?"
_TOKEN = re.compile(
    # Most words are plain letters before a space, and need not be tried as anything else.
    r"(?P<plain>[A-Za-z]++)(?: (?!-)|\Z)"
    rf"|(?P<code>`[^`]{{1,200}}`|(?<![A-Za-z0-9])(?:https?://[!-~]+|{_PATH}|@{_NAME}))"
    r"""|(?P<quoted>"[^"]{1,300}"|“[^”]{1,300}”|«[^»]{1,300}»|„[^“”]{1,300}[“”]|「[^」]{1,300}」"""
    r"""|(?<![^\s(:])'[^']{2,300}'(?![^\s.,;:!?)]))"""
    r"|(?P<pause>[,;:()，、；：（）،؛—–…。！？؟।!?]|\.(?!\S)|\s-+>?\s)"
    rf"|(?P<word>[A-Za-z]+[nN]['’][tT]\b|(?:(?={_SPACED})[^\W_]|[{_MARKS}])+|\w(?<!_))"
)
_FOLDED = {
    **dict.fromkeys([*range(0x300, 0x370), *range(0x64B, 0x660), 0x640, 0x670, 0x93C, 0x200C, 0x200D, 0x27, 0x2019]),
    **str.maketrans("łıøđةىँ", "liodهيं"),
    ord("œ"): "oe",
}


class Words(NamedTuple):
    text: str
    folded: list[str]
    spans: list[tuple[int, int]]
    #: Positions of the words that follow punctuation, with 0 and the number of words.
    pauses: frozenset[int]

    def between(self, start: int, end: int) -> str:
        """The original text of words `start` to `end`, with the punctuation that clings to them."""
        left = self.spans[start][0] if start else 0
        right = self.spans[end][0] if end < len(self.spans) else len(self.text)
        while left and self.text[left - 1] in "*_[<.@#$/~-" and left > self.spans[start - 1][1]:
            left -= 1
        return self.text[left:right]


@lru_cache(maxsize=8192)
def fold(word: str) -> str:
    """`word` without case or accents."""
    if word.isascii():
        return word.lower().replace("'", "")
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", word.casefold()).translate(_FOLDED))


def split_words(text: str) -> Words:
    """The words of `text`, as far as a memory can hold."""
    folded: list[str] = []
    spans, pauses = [], {0}
    for match in _TOKEN.finditer(text, 0, MAX_MEMORY_CHARS):
        group = match.lastgroup
        if group == "plain":
            folded.append(match[group].lower())
            spans.append(match.span(group))
        elif group == "pause":
            pauses.add(len(folded))
        elif word := fold(match[0]) if group == "word" else _placeholder(group, match[0]):
            folded.append(word)
            spans.append(match.span())
    return Words(text, folded, spans, frozenset({*pauses, len(folded)}))


def _placeholder(group: str | None, text: str) -> str:
    if group == "quoted":
        return QUOTED
    # The names of instruction files stay readable, because a request to write a rule there is a cue.
    return "agentsmd" if text.strip("`@./").lower() in ("agents.md", "claude.md", "gemini.md") else CODE

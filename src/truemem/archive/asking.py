"""Telling when a prompt asks about an earlier conversation, and what it asks about."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from truemem.text.terms import folded, terms

_EDGE_CHARS = 500
_OPENING_CHARS = 20
_ARTICLE_CHARS = 5
#: A sentence that points at the past holds a cue from one of these lists.
_REQUIRED = ("enough", "we", "you")
#: Japanese and Chinese cues match anywhere, as there are no spaces to show where a word ends.
_UNSPACED = ("ja", "zh")
_QUOTED = re.compile(r'```.*?(?:```|\Z)|`[^`\n]*`|"[^"\n]*"', re.DOTALL)
# Each mark is replaced in turn, which is several times quicker than a pattern or `translate`.
_PUNCTUATION = {
    **dict.fromkeys(["\n", ". ", "!", "。", "।"], " $ \n "),
    **dict.fromkeys("?؟", " $ ? \n "),
    **dict.fromkeys(",;:()…、،", " $ "),
    **dict.fromkeys("'’-¿¡\t\r", " "),
}
_WORD = re.compile(r"[^\s,;:!?'’()¿¡؟،।-]+")


class _CueIndex(NamedTuple):
    """The cues of the required lists, each with its language."""

    #: By the longest whole word in them.
    by_word: dict[str, list[tuple[str, str]]]
    #: Those that have no whole word.
    others: list[tuple[str, str]]


class _Framing(NamedTuple):
    words: frozenset[str]
    beginnings: tuple[str, ...]
    #: Longest first.
    unspaced: list[str]


def points_at_past(prompt: str) -> bool:
    """Whether a prompt refers to an earlier conversation or to earlier joint work. In doubt, it does not."""
    if len(prompt) > 2 * _EDGE_CHARS:
        text = _plain(prompt[:_EDGE_CHARS]) + _plain(prompt[-_EDGE_CHARS:])
    else:
        text = _plain(prompt)
    index = _cue_index()
    likely = [cue for word in index.by_word.keys() & text.split() for cue in index.by_word[word]]
    found = [(cue, code) for cue, code in likely + index.others if cue in text]
    if not found:
        return False
    for sentence in text.split("\n"):
        codes = {code for cue, code in found if cue in sentence}
        if any(_points_back(sentence, _cues(code)) for code in codes):
            return True
    return False


def subject_terms(question: str) -> list[str]:
    """The terms of a question, less the words that only say that it is about past talk or work."""
    framing = _framing()
    if not question.isascii():
        for word in framing.unspaced:
            question = question.replace(word, " ")
    matches = list(_WORD.finditer(question))
    words = [folded(match[0]).strip('."') for match in matches]
    kept, start = [], 0
    for at, word in enumerate(words):
        size = next((size for size in (3, 2, 1) if "_".join(words[at : at + size]) in framing.words), 0)
        # `last_session` is an identifier.
        if "_" not in word and (size or word.startswith(framing.beginnings)):
            kept.append(question[start : matches[at].start()])
            start = max(start, matches[min(at + max(size, 1), len(words)) - 1].end())
    return terms(" ".join([*kept, question[start:]]))


def _points_back(sentence: str, cues: dict[str, list[str]]) -> bool:
    def has(name: str) -> bool:
        return any(map(sentence.__contains__, cues.get(name, ())))

    if has("enough"):
        return not has("unless")
    if has("last_time"):
        is_meant = "?" in sentence or has("talk") or _is_at_an_edge(sentence, cues["last_time"])
        return is_meant and (has("we") or has("you")) and not has("unless")
    # In the middle of a statement, "which" and "how" ask nothing.
    question = sentence if "?" in sentence else sentence[:_OPENING_CHARS]
    asks, talk = any(map(question.__contains__, cues["asks"])), has("talk")
    if not (asks or talk) or has("unless"):
        return False
    if has("dated"):
        return has("we") or has("you")
    # "What you said earlier" is most often in this conversation.
    return has("we") and ((asks and talk) or has("earlier"))


def _is_at_an_edge(sentence: str, cues: list[str]) -> bool:
    """Whether a cue opens or ends a clause. In the middle, as in "log the last time we polled", it names a thing."""
    clauses = [f"{clause}$ " for clause in sentence.split("$")]
    return any(
        cue in clause[: len(cue) + _ARTICLE_CHARS] or clause.endswith((cue, f"{cue}$ "))
        for clause, cue in product(clauses, cues)
    )


def _plain(text: str) -> str:
    """The text as cues are written: folded, with a space round each word and a line for each sentence."""
    if "`" in text or '"' in text:
        text = _QUOTED.sub(" … ", text)
    text = f" {text.lower() if text.isascii() else folded(text)} \n"
    for mark, replacement in _PUNCTUATION.items():
        if mark in text:
            text = text.replace(mark, replacement)
    while "  " in text:
        text = text.replace("  ", " ")
    return text


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("asking.toml").read_text("utf-8"))


def _spelt_out(code: str, name: str) -> list[str]:
    """Every wording of a list's cues, as text to look for."""
    edge = "" if code in _UNSPACED else " "
    cues = []
    for cue in folded(_tables()[code].get(name, "")).split(","):
        for words in product(*(word.split("|") for word in cue.split())):
            if words:
                cues.append(f"{edge}{' '.join(words)}{edge}".replace("_", " ").removeprefix(" *").removesuffix("* "))
    return cues


@cache
def _cues(code: str) -> dict[str, list[str]]:
    return {name: _spelt_out(code, name) for name in _tables()[code] if name != "framing"}


@cache
def _cue_index() -> _CueIndex:
    index = _CueIndex(defaultdict(list), [])
    for code, name in product(_tables(), _REQUIRED):
        for cue in _spelt_out(code, name):
            whole_words = cue.split(" ")[1:-1]
            listed = index.by_word[max(whole_words, key=len)] if whole_words else index.others
            listed.append((cue, code))
    return index


@cache
def _framing() -> _Framing:
    spaced, unspaced = [], []
    for code, table in _tables().items():
        if code in _UNSPACED:
            unspaced += table["framing"].split()
        else:
            spaced += folded(table["framing"]).split()
    beginnings = tuple(word[:-1] for word in spaced if word.endswith("*"))
    return _Framing(frozenset(spaced), beginnings, sorted(unspaced, key=len, reverse=True))

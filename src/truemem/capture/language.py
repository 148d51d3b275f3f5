"""The language files: telling which ones a sentence needs, and loading them."""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from truemem.capture.patterns import Patterns
from truemem.capture.words import Words, fold

FOLDER = Path(__file__).with_name("languages")
ENGLISH = "en"
_LATIN = "LATIN"
#: A short sentence can look equally Spanish, French, Italian and Portuguese.
_MAX_TIED = 4
OPENERS = ("grammar.fillers", "grammar.joints")


class Profile(NamedTuple):
    """What a language is recognised by."""

    scripts: frozenset[str]
    letters: frozenset[str]
    common: frozenset[str]


class Language(NamedTuple):
    #: Fillers and joints, which say where clauses start and so are matched first.
    openers: Patterns
    patterns: Patterns


@cache
def profiles() -> dict[str, Profile]:
    found = {}
    for path in sorted(FOLDER.glob("*.toml")):
        head = tomllib.loads(path.read_text("utf-8-sig").partition("\n[")[0])
        common = frozenset(fold(head["common"]).split())
        found[path.stem] = Profile(frozenset(head["scripts"]) - {_LATIN}, frozenset(head["letters"]), common)
    return found


def read_lists(code: str) -> tuple[dict[str, list[str]], dict[str, str]]:
    """A file's pattern lists by dotted name, and its word lists."""
    tables = tomllib.loads((FOLDER / f"{code}.toml").read_text("utf-8-sig"))
    word_lists = tables.pop("words")
    return dict(_flatten({key: value for key, value in tables.items() if isinstance(value, dict)})), word_lists


@cache
def load(code: str) -> Language:
    lists, word_lists = read_lists(code)
    openers = {name: lists.pop(name) for name in OPENERS}
    return Language(Patterns(openers, word_lists), Patterns(lists, word_lists))


@cache
def keywords(code: str, names: tuple[str, ...]) -> frozenset[str]:
    """Substrings for a quick filter: a sentence that matches a pattern of these lists holds at least one."""
    lists, word_lists = read_lists(code)

    def pieces(slot: str) -> list[str]:
        found = []
        for word in slot.lstrip("=").lower().split("|"):
            if word[0] == "@":
                found += pieces(word_lists[word[1:]])
            else:
                found.append(max(re.split("[_*]", word), key=len))
        return found

    keys: set[str] = set()
    for name in names:
        for pattern in lists[name]:
            required = [pieces(slot) for slot in pattern.split() if slot[0] not in "!^$." and slot[-1] != "?"]
            keys.update(max(required, key=lambda words: min(map(len, words)), default=[]))
    return frozenset(keys | set(map(fold, keys)))


def detect(words: Words) -> list[str]:
    """The codes of the languages that a sentence may be in."""
    known = profiles()
    letters = set() if words.text.isascii() else set(words.text.lower())
    scripts = {_script(letter) for letter in letters if letter.isalpha()}
    by_script = {code: len(p.scripts & scripts) for code, p in known.items() if p.scripts & scripts}
    if by_script:
        # Han characters alone are Chinese before they are Japanese, which has two more scripts.
        best = max(by_script, key=lambda code: (by_script[code], -len(known[code].scripts)))
        return [best] if known[ENGLISH].common.isdisjoint(words.folded) else [best, ENGLISH]
    distinct = set(words.folded)
    votes = Counter({code: len(p.common & distinct) + min(len(p.letters & letters), 2) for code, p in known.items()})
    most = max(votes.values())
    if votes[ENGLISH] == most and (most != 1 or len(distinct) > 6):
        return [ENGLISH]
    return [code for code, count in votes.most_common(_MAX_TIED) if count == most]


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _flatten(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value

"""Parsing a sentence: telling its languages, loading their files, and matching their patterns."""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from truemem.capture.patterns import PatternHit, Patterns
from truemem.capture.words import Words, fold, split_words
from truemem.models import MAX_MEMORY_CHARS

FOLDER = Path(__file__).with_name("languages")
ENGLISH = "en"
_LATIN = "LATIN"
#: A short sentence can look equally Spanish, French, Italian and Portuguese.
_MAX_TIED = 4
_FILLERS = "grammar.fillers"
_OPENERS = (_FILLERS, "grammar.joints")


class Profile(NamedTuple):
    """What a language is recognised by."""

    scripts: frozenset[str]
    letters: frozenset[str]
    common: frozenset[str]


class Language(NamedTuple):
    #: Fillers and joints, which say where clauses start and so are matched first.
    openers: Patterns
    patterns: Patterns


class ParsedText(NamedTuple):
    """Words `start` to `end` of a sentence, and the hits that begin among them."""

    words: Words
    languages: list[str]
    hits: list[PatternHit]
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.words.between(self.start, self.end) if self.start < self.end else ""

    @property
    def folded(self) -> list[str]:
        return self.words.folded[self.start : self.end]

    @property
    def size(self) -> int:
        """The number of words, where two Chinese, Japanese or Korean characters make one."""
        if self.words.text.isascii():
            return self.end - self.start
        words = self.folded
        return len(words) - len([word for word in words if word >= "\u3005"]) // 2

    def find(self, *prefixes: str) -> list[PatternHit]:
        found = []
        for hit in self.hits:
            if hit.name.startswith(prefixes):
                found.append(hit)
        return found

    def covered(self, *prefixes: str) -> set[int]:
        """The positions of the words in such hits."""
        return {at for hit in self.find(*prefixes) for at in range(hit.start, hit.end)}

    def opens_with(self, *prefixes: str) -> bool:
        """Whether such a hit comes first, or straight after fillers."""
        hits = self.find(*prefixes)
        return bool(hits) and min(hit.start for hit in hits) <= self.without_fillers().start

    def part(self, start: int, end: int) -> "ParsedText":
        hits = [hit for hit in self.hits if start <= hit.start < end]
        return ParsedText(self.words, self.languages, hits, start, end)

    def without_fillers(self) -> "ParsedText":
        fillers = self.find(_FILLERS)
        if not fillers:
            return self
        start = self.start
        for hit in sorted(fillers, key=lambda hit: (hit.start, -hit.end)):
            if hit.start == start:
                start = hit.end
        return self.part(min(start, self.end), self.end)


def parse(sentence: str, end_of: ParsedText | None = None) -> ParsedText:
    """Split a sentence into words and match its patterns. If it is the end of `end_of`, most hits are reused."""
    words = split_words(unicodedata.normalize("NFC", sentence[:MAX_MEMORY_CHARS]) + sentence[MAX_MEMORY_CHARS:])
    codes = detect(words)
    languages = [load(code) for code in codes]
    starts, hits = set(words.pauses), []
    openers = [hit for language in languages for hit in language.openers.find(words, words.pauses)]
    for hit in sorted(openers, key=lambda hit: hit.start):
        if hit.name == "grammar.joints" or hit.start in starts:
            starts.update((hit.start, hit.end))
            hits.append(hit)
    fresh, known = None, []
    shift = _suffix_offset(end_of, words) if end_of and end_of.languages == codes else 0
    if end_of and shift:
        # Only the opening reads differently, as far as fillers carry the start of its clause.
        fresh = 1 + max((hit.end for hit in hits if hit.name == _FILLERS), default=0)
        later = (hit for hit in end_of.hits if hit.start >= shift + fresh and hit.name not in _OPENERS)
        known = [PatternHit(name, start - shift, end - shift) for name, start, end in later]
    hits += [hit for language in languages for hit in language.patterns.find(words, starts, fresh)]
    return ParsedText(words, codes, hits + known, 0, len(words.folded))


def _suffix_offset(whole: ParsedText, words: Words) -> int:
    """How many words of `whole` come before `words`, if it ends with them, and otherwise 0."""
    shift = whole.end - len(words.folded)
    same = shift > whole.start and whole.words.folded[shift:] == words.folded
    return shift if same and {at - shift for at in whole.words.pauses if at > shift} == words.pauses - {0} else 0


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
    openers = {name: lists.pop(name) for name in _OPENERS}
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
    known, distinct = profiles(), set(words.folded)
    letters = set() if words.text.isascii() else set(words.text.lower())
    english = len(known[ENGLISH].common & distinct)
    is_long = len(distinct) > 6
    # Where all the other languages together cannot outvote English, there is no need to count for each.
    if not letters and (english != 1 or is_long) and english >= len(_foreign_words() & distinct):
        return [ENGLISH]
    scripts = {_script(letter) for letter in letters if letter.isalpha()}
    by_script = {code: len(p.scripts & scripts) for code, p in known.items() if p.scripts & scripts}
    if by_script:
        # Han characters alone are Chinese before they are Japanese, which has two more scripts.
        best = max(by_script, key=lambda code: (by_script[code], -len(known[code].scripts)))
        return [best, ENGLISH] if english else [best]
    votes = Counter({code: len(p.common & distinct) + min(len(p.letters & letters), 2) for code, p in known.items()})
    most = max(votes.values())
    if votes[ENGLISH] == most and (most != 1 or is_long):
        return [ENGLISH]
    return [code for code, count in votes.most_common(_MAX_TIED) if count == most]


@cache
def _foreign_words() -> frozenset[str]:
    return frozenset(word for code, profile in profiles().items() if code != ENGLISH for word in profile.common)


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _flatten(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value

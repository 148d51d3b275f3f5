"""The word lists in words/, read when a text first needs them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from truemem.text.terms import stem

_FOLDER = Path(__file__).with_name("words")
_ACCENTS = "(?<=[A-Za-z])[\u0300-\u036f]+|[\u064b-\u0655\u0640\u0670\u093c\u00ad\u200b-\u200f\ufeff\ud800-\udfff]"
_PLAIN = str.maketrans("ıłŁёЁ’ىةँ٠١٢٣٤٥٦٧٨٩०१२३४५६७८९", "ilLеЕ'يهं01234567890123456789")
_SHORTEST_ROOT = 3
# "Settings" is a synonym of "config", and its stem "set" is not.
_DERIVED = ("ing", "ings", "ed", "ely", "lly", "tly", "ity")


class Marker(Enum):
    """What a grammatical word does in a statement."""

    FILLER = auto()
    IT = auto()
    NOT = auto()
    HALF_NOT = auto()  # French "ne", which negates only together with another word
    AVOID = auto()  # a negative verb, which NOT cancels: "never skip"
    WAIVED = auto()  # "optional" is not "forbidden"
    MAY = auto()
    DROP = auto()
    CHANGE = auto()  # "actually", "now"
    ANYMORE = auto()  # CHANGE in a negative clause, and otherwise "more"
    MOVE = auto()
    REPLACE = auto()  # what follows is given up
    REPLACED = auto()  # what came before is given up
    INSTEAD = auto()
    PREFER = auto()
    LIKE = auto()
    USE = auto()
    IS = auto()
    PAST = auto()
    ALSO = auto()
    FOR = auto()
    IF = auto()
    IN = auto()
    WITH = auto()
    WITHOUT = auto()
    EXCEPT = auto()
    FROM = auto()
    TO = auto()
    OVER = auto()
    THAN = auto()
    AND = auto()
    OR = auto()
    BEFORE = auto()
    AFTER = auto()
    BECAUSE = auto()
    BUT = auto()
    MOST = auto()
    LEAST = auto()
    EXCEED = auto()
    EACH = auto()
    COMMA = auto()
    STOP = auto()
    QUESTION = auto()

    # Markers are looked up for every word, and Enum's own hash runs in Python.
    __hash__ = object.__hash__


Meaning = Marker | str
"""A marker, or an English word."""


@dataclass(slots=True)
class LanguageWords:
    code: str
    words: dict[str, tuple[Meaning, ...]] = field(default_factory=dict)
    roots: dict[str, tuple[Meaning, ...]] = field(default_factory=dict)
    phrase_starts: set[str] = field(default_factory=set)
    follows: frozenset[Marker] = frozenset()
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def look_up(self, word: str) -> tuple[Meaning, ...]:
        if found := self.words.get(word):
            return found
        shortest = 1 if self.code == "ko" else 2 if self.code == "hi" else _SHORTEST_ROOT
        for end in range(min(len(word), 14), shortest - 1, -1) if self.roots else ():
            if found := self.roots.get(word[:end]):
                return found
        return ()


class Role(NamedTuple):
    """A place that one of several things fills. The marks in roles.txt set the flags."""

    implied: frozenset[str]
    members: tuple[str, ...]
    shared: bool = False
    setting: bool = False
    plain: bool = False
    binary: bool = False


@dataclass(slots=True)
class Roles:
    of: dict[str, tuple[Role, ...]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    ambiguous: set[str] = field(default_factory=set)
    phrase_starts: set[str] = field(default_factory=set)


def fold(text: str) -> str:
    """Without accents and compatibility forms. Case stays, because it tells names from words."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text))).translate(_PLAIN)


@cache
def language(code: str) -> LanguageWords:
    loaded = LanguageWords(code)
    for name, words in _entries(code):
        if name == "FOLLOWS":
            loaded.follows = frozenset(Marker[word] for word in words.split())
            continue
        listed = fold(words).casefold().split()
        if name in ("ENDING", "NOT_ENDING", "BEGINNING", "TELLTALE"):
            loaded.lists[name] = tuple(sorted(listed, key=len, reverse=True))
            continue
        meaning: Meaning = Marker[name] if name.isupper() else name
        for word in dict.fromkeys(listed):
            table, word = (loaded.roots, word[:-1]) if word[-1] == "*" else (loaded.words, word)
            table[word] = (*table.get(word, ()), meaning)
            if "_" in word:
                loaded.phrase_starts.add(word.partition("_")[0])
    return loaded


@lru_cache(maxsize=8192)
def key_of(word: str) -> str:
    """What a word is compared by: one key for all its forms and synonyms."""
    root = stem(word)
    return _synonyms().get(root, root)


@cache
def word_class(*names: str) -> frozenset[str]:
    """The keys of one or more classes in classes.txt."""
    return frozenset(key_of(word) for entry, words in _entries("classes") if entry in names for word in words.split())


@cache
def near_words() -> dict[str, frozenset[str]]:
    """For each key, the keys that share a group with it in near.txt."""
    table: dict[str, frozenset[str]] = {}
    for words, _ in _entries("near"):
        group = frozenset(map(key_of, words.split()))
        table.update({key: group.union(table.get(key, ())) for key in group})
    return table


@cache
def roles() -> Roles:
    table = Roles()
    for line in _lines("roles"):
        title, implied, listed = line.split("|")
        plain = title[0] in "!±"
        members = [member.split("=") for member in listed.split()]
        role = Role(
            frozenset(map(key_of, implied.split())),
            tuple(name.lower().replace("_", " ") for names in members for name in names),
            shared="~" in title,
            setting="@" in title,
            plain=plain,
            binary="±" in title,
        )
        for names in members:
            key = key_of(names[0]) if plain else f"={names[0].lower()}"
            table.of[key] = (*table.of.get(key, ()), role)
            for name in names[1:] if plain and "_" not in names[0] else names:
                table.names[name.lower()] = key
                if name[0].isupper():
                    table.ambiguous.add(name.lower())
                if "_" in name:
                    table.phrase_starts.add(name.partition("_")[0])
    return table


@cache
def _synonyms() -> dict[str, str]:
    """English synonyms by stem, so that the list needs one form of each."""
    return {
        stem(word): stem(meaning)
        for word, meanings in language("en").words.items()
        for meaning in meanings
        if isinstance(meaning, str) and not meaning.isdigit() and not word.endswith(_DERIVED)
    }


@cache
def _entries(name: str) -> tuple[tuple[str, str], ...]:
    entries = (entry.partition(":") for line in _lines(name) for entry in line.split(";"))
    return tuple((title.strip(), words) for title, _, words in entries)


def _lines(name: str) -> Iterator[str]:
    text = (_FOLDER / f"{name}.txt").read_text("utf-8-sig")
    return (line for line in text.splitlines() if line.strip() and not line.startswith("#"))

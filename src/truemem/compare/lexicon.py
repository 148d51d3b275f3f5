"""The word lists in words/, read when a text first needs them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from truemem.text.terms import stem

_FOLDER = Path(__file__).with_name("words")
_ACCENTS = "(?<=[A-Za-z])[\u0300-\u036f]+|[\u064b-\u0655\u0640\u0670\u093c\u00ad\u200b-\u200f\ufeff\ud800-\udfff]"
_PLAIN_LETTERS = str.maketrans("ıłŁёЁ’ىةँ٠١٢٣٤٥٦٧٨٩०१२३४५६७८९", "ilLеЕ'يهं01234567890123456789")
_LISTS = ("TELLTALE", "ENDING", "NAME_ENDING", "NOT_ENDING", "BEGINNING")
#: More than this after a noun's root is another noun, as in German "Dateiname".
_LONGEST_ENDING = 4
_LONGEST_ROOT = 14

#: What a grammatical word does in a statement. words/en.txt explains each, and has examples.
Marker = StrEnum(
    "Marker",
    "FILLER IT ME YOU NOT HALF_NOT ANYMORE AVOID WAIVED MAY DROP CHANGE MOVE REPLACE REPLACED INSTEAD PREFER LIKE USE "
    "IS PAST ALSO FOR IF IN WITH WITHOUT EXCEPT FROM TO OVER THAN BEFORE AFTER MOST LEAST EXCEED AND OR BECAUSE BUT "
    "COMMA COLON STOP QUESTION",
)


@dataclass(slots=True)
class LanguageWords:
    """One language's file. A meaning is a marker or an English word."""

    code: str
    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    roots: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Abbreviations and irregular forms, with the word that each is.
    full_forms: dict[str, str] = field(default_factory=dict)
    phrase_starts: set[str] = field(default_factory=set)
    postpositions: frozenset[Marker] = frozenset()
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def look_up(self, word: str) -> tuple[str, ...]:
        """The meanings of a word, or else of its longest listed root."""
        if word in self.words or not self.roots:
            return self.words.get(word, ())
        for end in range(min(len(word), _LONGEST_ROOT), 0, -1):
            meanings = self.roots.get(word[:end])
            if meanings and (isinstance(meanings[0], Marker) or len(word) - end <= _LONGEST_ENDING):
                return meanings
        return ()


class WordRole(NamedTuple):
    """A place that one of several things fills, such as the package manager. roles.txt explains the flags."""

    implied: frozenset[str]
    members: tuple[str, ...]
    allows_several: bool


@dataclass(slots=True)
class Roles:
    by_key: dict[str, tuple[WordRole, ...]] = field(default_factory=dict)
    #: The key of each phrase and other name. A tool's starts with "=", which keeps the tool Go apart from the verb.
    names: dict[str, str] = field(default_factory=dict)
    #: Names that are ordinary words too.
    ambiguous: set[str] = field(default_factory=set)
    phrase_starts: set[str] = field(default_factory=set)


def fold(text: str) -> str:
    """The text without accents and compatibility forms. Case stays, because it tells names from words."""
    if text.isascii():
        return text
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


@cache
def language(code: str) -> LanguageWords:
    loaded = LanguageWords(code)
    for name, words in _entries(code):
        listed = fold(words).casefold().split()
        if name == "FOLLOWS":
            loaded.postpositions = frozenset(map(Marker, listed))
        elif name in _LISTS:
            loaded.lists[name] = tuple(sorted([*loaded.lists.get(name, ()), *listed], key=len, reverse=True))
        elif name.startswith("="):
            loaded.full_forms.update(dict.fromkeys(listed, name[1:]))
        else:
            meaning = Marker[name] if name.isupper() else name
            for word in listed:
                table = loaded.roots if word.endswith("*") else loaded.words
                known = table.get(word.rstrip("*"), ())
                table[word.rstrip("*")] = (*known, meaning)
        loaded.phrase_starts.update(word.partition("_")[0] for word in listed if "_" in word)
    return loaded


@lru_cache(maxsize=8192)
def key_of(word: str) -> str:
    """One key for an English word, the words derived from it and its synonyms."""
    root = stem(word)
    return _synonyms().get(root, root)


@lru_cache(maxsize=8192)
def uninflected(word: str) -> str:
    """An English word without its inflection. Unlike a stem, it keeps "develop" and "development" apart."""
    bare = re.sub(r"(?:ing|ed|es|e|(?<!s)s)$", "", word)
    bare = re.sub(r"(.)\1$", r"\1", bare)
    bare = re.sub(r"(?<![aeiou])y$", "i", bare)
    # Where the stemmer cuts less, as from "string" and "note", the ending was no inflection.
    return max(stem(word), bare, key=len)


@cache
def word_class(name: str) -> frozenset[str]:
    """The keys of a class in classes.txt."""
    keys: set[str] = set()
    for title, words in _entries("classes"):
        if title == name:
            keys.update(map(key_of, words.split()))
    return frozenset(keys)


@cache
def units() -> dict[str, tuple[str, float]]:
    """For each name of a unit, what it measures and its size."""
    table = {}
    for title, names in _entries("units"):
        measure, size = title.split()
        table.update(dict.fromkeys(names.split(), (measure, float(size))))
    return table


@cache
def roles() -> Roles:
    table = Roles()
    for line in _lines("roles"):
        title, implied, listed = line.split("|")
        members = tuple(listed.lower().replace("=", " ").split())
        role = WordRole(frozenset(map(key_of, implied.split())), members, "~" in title)
        for member in listed.split():
            names = member.split("=")
            if "!" in title:
                key = key_of(names[0])
                table.names.update({name: key for name in names if name != names[0] or "_" in name})
            else:
                key = f"={names[0].lower()}"
                table.names.update(dict.fromkeys(member.lower().split("="), key))
                table.ambiguous.update(name.lower() for name in names if name[0].isupper())
            table.by_key[key] = (*table.by_key.get(key, ()), role)
        table.phrase_starts.update(name.partition("_")[0] for name in members if "_" in name)
    return table


@cache
def _synonyms() -> dict[str, str]:
    """English synonyms by stem, so that the list needs one form of each."""
    table = {}
    for word, meanings in language("en").words.items():
        if not isinstance(meanings[0], Marker) and not meanings[0].isdigit():
            table[stem(word)] = stem(meanings[0])
    return table


@cache
def _entries(name: str) -> tuple[tuple[str, str], ...]:
    entries = []
    for line in _lines(name):
        for entry in line.split(";"):
            title, _, words = entry.partition(":")
            entries.append((title.strip(), words))
    return tuple(entries)


def _lines(name: str) -> Iterator[str]:
    for line in (_FOLDER / f"{name}.txt").read_text("utf-8-sig").splitlines():
        if line.strip() and not line.startswith("#"):
            yield line

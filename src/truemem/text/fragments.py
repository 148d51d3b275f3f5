"""Matching a search while it is still being typed: parts of words, whatever their case or accents."""

import re
import unicodedata
from os.path import commonprefix

from truemem.text.terms import terms

#: A shorter stem, such as "run" for "running", is inside too many other words.
_SHORTEST_STEM = 4
_MAX_FRAGMENTS = 20
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u065f]")


def folded(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("ı", "i").replace("ł", "l")


def fragments(query: str) -> tuple[str, ...]:
    """What a folded text must hold, one for each word. "Deploying" asks for no more than "deploy"."""
    return tuple(dict.fromkeys(map(_without_ending, folded(query).split()[:_MAX_FRAGMENTS])))


def _without_ending(word: str) -> str:
    stems = terms(word) if word.isascii() and word.isalpha() else []
    shared = commonprefix([word, *stems])  # noqa: RUF071 - by character is what we want
    return shared if len(shared) >= _SHORTEST_STEM else word

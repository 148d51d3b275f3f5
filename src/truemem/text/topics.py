"""Whether a text touches on something, going by a list of words. A false yes must cost its caller little."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from truemem.text.terms import folded, read_word_list

_ALPHABETIC_WORD = re.compile(r"[a-z\u0400-\u04ff]+")
#: From here on, scripts have no spaces or put prefixes on their words.
_FIRST_OTHER_LETTER = "\u0600"
_CACHED_TEXTS = 4096


class _WordList(NamedTuple):
    whole: frozenset[str]
    beginnings: tuple[str, ...]
    anywhere: tuple[str, ...]

    def occurs_in(self, text: str) -> bool:
        plain = text.lower() if text.isascii() else folded(text)
        if any(word in self.whole or word.startswith(self.beginnings) for word in _ALPHABETIC_WORD.findall(plain)):
            return True
        return not plain.isascii() and any(part in plain for part in self.anywhere)


@lru_cache(maxsize=_CACHED_TEXTS)
def names_danger(text: str) -> bool:
    """Whether it speaks of what cannot be undone: leaking, deleting, force-pushing or production."""
    return _word_list("danger_words.txt").occurs_in(text)


@lru_cache(maxsize=_CACHED_TEXTS)
def has_relative_date(text: str) -> bool:
    return _word_list("relative_dates.txt").occurs_in(text)


def is_neutral_heading(heading: str) -> bool:
    """Whether a heading or a lead-in plainly leaves the meaning of what is below it alone, as "Code style" does."""
    words = re.split(r"[\s\d#*_`:：.,!&()'’-]+", folded(heading))
    # "Tests" is a topic, and "In tests" a limit.
    if next(filter(None, words), "") in ("in", "for", "to"):
        return False
    return _neutral_words().issuperset(word for word in words if any(map(str.isalpha, word)))


@cache
def _neutral_words() -> frozenset[str]:
    return frozenset(folded(read_word_list(Path(__file__).with_name("neutral_headings.txt"))).split())


@cache
def _word_list(name: str) -> _WordList:
    words = folded(read_word_list(Path(__file__).with_name(name))).split()
    alphabetic = [word for word in words if word < _FIRST_OTHER_LETTER]
    return _WordList(
        frozenset(alphabetic),
        tuple(word[:-1] for word in alphabetic if word.endswith("*")),
        tuple(word for word in words if word >= _FIRST_OTHER_LETTER),
    )

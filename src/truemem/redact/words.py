"""The words by which the fifteen languages name secrets and personal data."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import ascii_letters, digits

Span = tuple[int, int]

MARK = "[REDACTED]"
_NARROW = {
    **{ord(char) + 0xFEE0: char for char in f"{ascii_letters}{digits}=@_-+"},
    **{zero + value: str(value) for zero in (0x660, 0x6F0, 0x966) for value in range(10)},
}
_COMMONEST_FIRST = " etaoinsrhldcumfpgwybvk"


class Clues:
    """Finds which of many strings are in a text. Each is looked for only if the text has its rarest character."""

    def __init__(self, clues: Iterable[str]) -> None:
        self._by_rarest: dict[str, list[str]] = {}
        for clue in clues:
            unusual = set(clue).difference(_COMMONEST_FIRST)
            rarest = max(unusual) if unusual else max(clue, key=_COMMONEST_FIRST.index)
            self._by_rarest.setdefault(rarest, []).append(clue)

    def within(self, text: str) -> list[str]:
        return [clue for rarest, clues in self._by_rarest.items() if rarest in text for clue in clues if clue in text]


@cache
def _languages() -> dict[str, dict[str, str]]:
    languages: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("words.json").read_text("utf-8-sig"))
    return languages


@cache
def words(group: str) -> frozenset[str]:
    """One group of words, from all languages: people mix them freely."""
    return frozenset(word for language in _languages().values() for word in language.get(group, "").split("|") if word)


@cache
def findable_words(groups: tuple[str, ...], ascii_only: bool) -> tuple[str, ...]:
    """The words of the groups, less those that cannot be in ASCII text."""
    return tuple(word for group in groups for word in words(group) if word.isascii() or not ascii_only)


def holds_word(lower: str, *groups: str) -> bool:
    """Whether a word of one of the groups is in the text, even inside a longer word."""
    return any(map(lower.__contains__, findable_words(groups, lower.isascii())))


def holds_whole_word(lower: str, group: str) -> bool:
    """Whether a word of the group stands alone in the text. Outside ASCII, words take endings or have no spaces."""
    if not words(group).isdisjoint(re.findall(r"[a-z0-9]+", lower)):
        return True
    return not lower.isascii() and any(word in lower for word in words(group) if not word.isascii())


def lowercase(text: str) -> str:
    """Lower case, with every character left in its position. Only Turkish İ would grow."""
    return text.replace("İ", "i").lower()


def normalize_width(text: str) -> str:
    """Full-width letters, and the digits of other scripts, as ASCII. Every character stays in its position."""
    return text if text.isascii() else text.translate(_NARROW)

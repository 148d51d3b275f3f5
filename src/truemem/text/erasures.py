"""Recognising a purged sentence in any text, from a digest that does not give the sentence away."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from truemem.models import fingerprint

ERASED = "[purged]"
#: A shorter run of words is said for other reasons too.
SHORTEST_ERASED_BYTES = 15
_WORD = re.compile(r"\w+")


class Erasure(NamedTuple):
    #: Eight bits of its first word, which spare most positions a comparison.
    anchor: int
    words: int
    digest: int


def erasure_of(text: str) -> Erasure | None:
    """Letter case, spacing and punctuation do not count."""
    words = _WORD.findall(text)
    return Erasure(_anchor(words[0]), len(words), fingerprint(" ".join(words))) if words else None


def _anchor(word: str) -> int:
    return zlib.crc32(word.casefold().encode()) & 0xFF


class Eraser:
    def __init__(self, erasures: Iterable[Erasure]) -> None:
        self._by_anchor: dict[int, list[Erasure]] = {}
        for erasure in sorted(erasures, key=lambda erasure: -erasure.words):
            self._by_anchor.setdefault(erasure.anchor, []).append(erasure)

    def __call__(self, text: str) -> str:
        words = _WORD.findall(text) if self._by_anchor else []
        anchors = {word: found for word in set(words) if (found := self._by_anchor.get(_anchor(word)))}
        runs, end = [], 0
        for start, word in enumerate(words) if anchors else ():
            for erasure in anchors.get(word, ()):
                stop = start + erasure.words
                if end < stop <= len(words) and fingerprint(" ".join(words[start:stop])) == erasure.digest:
                    runs.append((max(start, end), stop))
                    end = stop
        if runs:
            spans = [word.span() for word in _WORD.finditer(text)]
            for start, stop in reversed(runs):
                text = f"{text[: spans[start][0]]}{ERASED}{text[spans[stop - 1][1] :]}"
        return text

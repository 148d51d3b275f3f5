"""Where a search's terms are in a text, and the passage that shows most of them."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from truemem.text.terms import chunk_terms, is_latin

_MOST_MATCHES = 60
_WORD = re.compile(r"[^\s!-\"$%&(-*,-/:-@\[-^`{-~]+")


class Highlight(NamedTuple):
    start: int
    end: int
    term: str


def highlights(text: str, terms: Collection[str]) -> Iterator[Highlight]:
    """The matches in order. In a script without spaces they are parts of a word."""
    end = 0
    for word in _WORD.finditer(text):
        found = [term for term in dict.fromkeys(chunk_terms(word[0])) if term in terms]
        parts = sorted((word[0].find(term), term) for term in found if not is_latin(term) and term in word[0])
        for offset, term in parts:
            start, stop = max(end, word.start() + offset), word.start() + offset + len(term)
            if start < stop:
                end = stop
                yield Highlight(start, stop, term)
        if found and not parts:
            yield Highlight(word.start(), word.end(), found[-1])


def passage(text: str, terms: Collection[str], most: int) -> str:
    """A text on one line. If it is longer than `most`, the part of it that holds most of the terms."""
    line = " ".join(text.split())
    if len(line) <= most:
        return line
    matches = list(islice(highlights(line, terms), _MOST_MATCHES)) if terms else []
    lead, best, start = most // 5, 0, 0
    for match in matches:
        shown = len({other.term for other in matches if match.start <= other.start < match.start + most - lead})
        if shown > best:
            best, start = shown, max(0, min(match.start - lead, len(line) - most))
    end = start + most
    # Cut between words, where there is a space nearby.
    if start:
        start = line.find(" ", start, start + lead // 2) + 1 or start
    if end < len(line):
        end = max(line.rfind(" ", end - lead // 2, end), 0) or end
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"

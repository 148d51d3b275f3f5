"""What is known about a term itself: how specific it is, its synonyms, and the terms that are spelled like it."""

from bisect import bisect_left, insort
from collections.abc import Collection
from functools import cache
from pathlib import Path

from truemem.text.terms import is_latin, read_word_list, terms

#: A word as its terms. A phrase, or a word in Chinese, Japanese or Korean, may have several.
Word = tuple[str, ...]

SMALL_TALK = 0.0
EVERYDAY = 0.25
SPECIFIC = 1.0

_MIN_ROOT = 6
_MAX_ENDING = 4
_MAX_VARIANTS = 4
_MIN_SIMILARITY = 0.6
_MIN_SHARED = 4
_MIN_PART = 5
_PART_SIMILARITY = 0.75
_NEARBY_TERMS = 6
_VOWELS = "aeiouy"


def specificity(term: str) -> float:
    """How much sharing this term says about two texts, before any counting."""
    is_short = len(term) == 1 or (len(term) == 2 and term.isdigit())
    return _listed(is_latin(term)).get(term, EVERYDAY if is_short else SPECIFIC)


@cache
def _listed(latin: bool) -> dict[str, float]:
    lists = {"everyday_words.txt": EVERYDAY, "small_talk.txt": SMALL_TALK}
    folder = Path(__file__).parent
    words = ((word, value) for name, value in lists.items() for word in read_word_list(folder / name).split())
    return {term: value for word, value in words if is_latin(word) is latin for term in terms(word)}


def synonyms_of(term: str, query: Collection[str], *, latin_only: bool) -> list[Word]:
    """The words that mean the same as the query's word that begins with `term`, and are not in the query."""
    for root in (term, *(term[:-cut] for cut in range(1, min(_MAX_ENDING, len(term) - _MIN_ROOT) + 1))):
        for word, group in _glossary(latin_only and is_latin(term)).get(root, ()):
            if all(rest in query for rest in word[1:]):
                return [other for other in group if other != word and other[0] not in query]
    return []


@cache
def _glossary(latin_only: bool) -> dict[str, list[tuple[Word, list[Word]]]]:
    """For each term, the words that begin with it and their groups."""
    entries: dict[str, list[tuple[Word, list[Word]]]] = {}
    for line in Path(__file__).with_name("glossary.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            spelt = (each for each in line.split() if is_latin(each) or not latin_only)
            group = [word for word in dict.fromkeys(tuple(terms(each)) for each in spelt) if word]
            for word in group:
                entries.setdefault(word[0], []).append((word, group))
                # No stemmer knows that "migracja" becomes "migracji".
                if len(word[0]) > _MIN_ROOT and word[0][-1] in "aeo":
                    entries.setdefault(word[0][:-1], []).append((word, group))
    return entries


class Vocabulary:
    """The indexed terms, searchable by their characters.

    Matching the characters of terms, instead of indexing every memory's character n-grams, finds other endings and
    parts of compounds at a cost that does not grow with the number of memories.
    """

    def __init__(self, sorted_terms: list[str]) -> None:
        self._sorted = list(sorted_terms)
        # Only a long term can hold another, and the search for one scans this text.
        self._long = "".join(f"{term}\n" for term in sorted_terms if _may_be_compound(term))

    @property
    def is_all_latin(self) -> bool:
        return not self._sorted or is_latin(self._sorted[-1])

    def add(self, term: str) -> None:
        insort(self._sorted, term)
        if _may_be_compound(term):
            self._long += f"{term}\n"

    def variants(self, term: str) -> list[tuple[str, float]]:
        """The few other terms most like this one, each with a similarity below 1."""
        if not term.isalpha() and term.isascii():
            return []
        found = self._compounds(term) | self._same_beginning(term)
        found.pop(term, None)
        return sorted(found.items(), key=lambda variant: -variant[1])[:_MAX_VARIANTS]

    def _same_beginning(self, term: str) -> dict[str, float]:
        # One Chinese character or Korean syllable says as much as several letters.
        least = 1 if term[0] >= "\u3400" else _MIN_SHARED - 1
        if len(term) < least:
            return {}
        at = bisect_left(self._sorted, term)
        beginning = term[:least]
        nearby = self._sorted[max(0, at - _NEARBY_TERMS) : at + _NEARBY_TERMS]
        nearby += [term[:end] for end in range(_MIN_PART, len(term) - 2) if self._has(term[:end])]
        found = {}
        for other in nearby:
            if other.startswith(beginning) and (similarity := _similarity(term, other)) >= _MIN_SIMILARITY:
                found[other] = similarity
        return found

    def _compounds(self, term: str) -> dict[str, float]:
        if len(term) < _MIN_PART:
            return {}
        endings = (term[start:] for start in range(3, len(term) - _MIN_PART + 1))
        found = {ending: _PART_SIMILARITY for ending in endings if self._has(ending)}
        at = -1
        while len(found) < _MAX_VARIANTS and (at := self._long.find(f"{term}\n", at + 1)) >= 0:
            found[self._long[self._long.rfind("\n", 0, at) + 1 : at + len(term)]] = _PART_SIMILARITY
        return found

    def _has(self, term: str) -> bool:
        at = bisect_left(self._sorted, term)
        return at < len(self._sorted) and self._sorted[at] == term


def _may_be_compound(term: str) -> bool:
    return len(term) >= _MIN_PART + 3 and term.isalpha()


def _similarity(first: str, second: str) -> float:
    """The share of two terms that is their common beginning, counted for less when that is short."""
    shorter = min(len(first), len(second))
    shared = 0
    while shared < shorter and first[shared] == second[shared]:
        shared += 1
    similarity = 2 * shared / (len(first) + len(second))
    if first[0] >= "\u3400":
        return similarity
    if shared >= _MIN_PART:
        return max(similarity, _PART_SIMILARITY) if shared == shorter else similarity
    if len(first) == len(second) == shared + 1 and first[-1] in _VOWELS and second[-1] in _VOWELS:
        return similarity
    return 0.85 * similarity if shared >= _MIN_SHARED else 0.0

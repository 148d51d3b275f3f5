"""An inverted index: for each term, the slots of the texts that hold it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial, reduce
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from truemem.search.vocabulary import Vocabulary

Array = NDArray[Any]
#: Gives the terms of a piece of text that holds no white space.
Analyser = Callable[[str], tuple[str, ...]]

_MAX_COUNT = 255
_TEXTS_PER_BLOCK = 8192


def with_capacity(array: Array, size: int) -> Array:
    """`array`, or a longer copy of it padded with zeros, so that appending is cheap on average."""
    if size <= len(array):
        return array
    longer = np.zeros((size + size // 8 + 16, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class Postings:
    """Packed arrays for most texts, and plain lists for those added since the last packing."""

    def __init__(self, terms: list[str], starts: Array, slots: Array, counts: Array, lengths: Array) -> None:
        #: Sorted. Term `n` owns `slots[starts[n] : starts[n + 1]]`, which ascend.
        self.terms = terms
        self.starts = starts
        self.slots = slots
        self.counts = counts
        #: The number of different terms in each slot.
        self.lengths = lengths
        self.size = len(lengths)
        self._total_length = len(slots)
        self._added: dict[str, tuple[list[int], list[int]]] = {}

    @classmethod
    def build(cls, texts: list[str], analyse: Analyser) -> Self:
        numbers: dict[str, int] = {}

        class TermNumbers(dict[str, tuple[int, ...]]):
            def __missing__(self, chunk: str) -> tuple[int, ...]:
                found = self[chunk] = tuple([numbers.setdefault(term, len(numbers)) for term in analyse(chunk)])
                return found

        numbered = TermNumbers().__getitem__
        blocks = [np.zeros(0, np.int32)]
        sizes: list[int] = []
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            batch = texts[start : start + _TEXTS_PER_BLOCK]
            block = [[*chain.from_iterable(map(numbered, text.split()))] for text in batch]
            sizes += map(len, block)
            blocks.append(np.fromiter(chain.from_iterable(block), np.int32))

        terms = sorted(numbers)
        ranks = np.zeros(len(terms), np.int64)
        ranks[[numbers[term] for term in terms]] = np.arange(len(terms))
        pairs = ranks[np.concatenate(blocks)]
        pairs <<= 32
        pairs |= np.repeat(np.arange(len(texts), dtype=np.int32), sizes)
        pairs.sort()
        first = np.ones(len(pairs) + 1, bool)
        first[1:-1] = pairs[1:] != pairs[:-1]
        counts = np.diff(np.flatnonzero(first)).clip(max=_MAX_COUNT).astype(np.uint8)
        pairs = pairs[first[:-1]]
        slots = pairs.astype(np.int32)
        starts = np.searchsorted(pairs, np.arange(len(terms) + 1, dtype=np.int64) << 32)
        return cls(terms, starts, slots, counts, np.bincount(slots, minlength=len(texts)).astype(np.float32))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.terms)

    @property
    def mean_length(self) -> float:
        return max(1.0, self._total_length / max(1, self.size))

    def add(self, terms: Iterable[str]) -> None:
        """Put a text in the next slot."""
        counts = Counter(terms)
        for term, count in counts.items():
            if term not in self._added:
                self._added[term] = [], []
                if self._number(term) is None:
                    self.vocabulary.add(term)
            self._added[term][0].append(self.size)
            self._added[term][1].append(min(count, _MAX_COUNT))
        self.lengths = with_capacity(self.lengths, self.size + 1)
        self.lengths[self.size] = len(counts)
        self.size += 1
        self._total_length += len(counts)

    def find(self, term: str) -> tuple[Array, Array]:
        """The slots that hold `term`, ascending, and how often each does."""
        number = self._number(term)
        span = slice(0, 0) if number is None else slice(self.starts[number], self.starts[number + 1])
        if term not in self._added:
            return self.slots[span], self.counts[span]
        slots, counts = self._added[term]
        return (
            np.concatenate((self.slots[span], np.array(slots, np.int32))),
            np.concatenate((self.counts[span], np.array(counts, np.uint8))),
        )

    def find_any(self, words: Iterable[tuple[str, ...]], *, besides: Array) -> tuple[Array, Array]:
        """As `find`, for the slots that hold every term of any one word, each counted once."""
        found = [
            reduce(partial(np.intersect1d, assume_unique=True), [self.find(term)[0] for term in word])
            for word in words
            if word[0] in self._added or self._number(word[0]) is not None
        ]
        if not found:
            return self.slots[:0], self.counts[:0]
        slots = np.sort(np.concatenate(found))
        keep = np.ones(len(slots), bool)
        keep[1:] = slots[1:] != slots[:-1]
        if len(besides):
            keep &= besides.take(besides.searchsorted(slots), mode="clip") != slots
        return slots[keep], np.ones(np.count_nonzero(keep), np.uint8)

    def packed(self, keep: Array) -> "Postings":
        """The slots marked in `keep`, renumbered, with no trace of the others' terms."""
        terms, starts, slots, counts = self.terms, self.starts, self.slots, self.counts
        if self._added:
            added = sorted(self._added.items())
            terms = sorted(terms + [term for term, _ in added if self._number(term) is None])
            numbers = {term: number for number, term in enumerate(terms)}
            sizes = np.zeros(len(terms), np.int64)
            sizes[[numbers[term] for term in self.terms]] = np.diff(starts)
            grown = [numbers[term] for term, _ in added]
            growth = [len(lists[0]) for _, lists in added]
            places = np.repeat(np.cumsum(sizes)[grown], growth)
            slots = np.insert(slots, places, [slot for _, lists in added for slot in lists[0]])
            counts = np.insert(counts, places, [count for _, lists in added for count in lists[1]])
            sizes[grown] += growth
            starts = np.concatenate(([0], np.cumsum(sizes)))
        if not keep.all():
            kept = keep[slots]
            starts = starts - np.searchsorted(np.flatnonzero(~kept), starts)
            slots, counts = (np.cumsum(keep, dtype=np.int32) - 1)[slots[kept]], counts[kept]
            terms = [term for term, size in zip(terms, np.diff(starts).tolist(), strict=True) if size]
            starts = starts[np.concatenate(([True], np.diff(starts) > 0))]
        return Postings(terms, starts, slots, counts, self.lengths[: self.size][keep])

    def _number(self, term: str) -> int | None:
        at = bisect_left(self.terms, term)
        return at if at < len(self.terms) and self.terms[at] == term else None

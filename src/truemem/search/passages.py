"""Ranking a few thousand texts held in memory, with the same scores and floor as memories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truemem.search.postings import Postings
from truemem.search.query import split_query
from truemem.search.scoring import bm25
from truemem.text.terms import chunk_terms

_MIN_POOL = 100


class PassageHit(NamedTuple):
    #: The passage's place in the sequence that was indexed.
    number: int
    score: float
    relevant: bool


class PassageIndex:
    def __init__(self, passages: Sequence[str]) -> None:
        self._postings = Postings.build(list(passages), chunk_terms)

    def search(self, query: str, *, limit: int, floor: bool = False) -> list[PassageHit]:
        """The best passages first. With `floor`, only those that are worth sending unasked."""
        pool = max(_MIN_POOL, 4 * limit)
        found = bm25(self._postings, split_query(query), lambda slots: np.ones(len(slots), bool), pool=pool)
        hits = map(PassageHit, found.slots.tolist(), found.scores.tolist(), found.relevant.tolist())
        return sorted((hit for hit in hits if hit.relevant or not floor), key=lambda hit: -hit.score)[: max(0, limit)]

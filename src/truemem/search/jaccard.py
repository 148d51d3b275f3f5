"""True-Mem's similarity: the words that two texts share, as a share of the words in either."""

import re
from collections.abc import Sequence

import numpy as np

from truemem.search.bm25 import NO_MATCHES, Matches, Visible, top_indices
from truemem.search.postings import Postings
from truemem.search.query import Part

#: The similarity that passes the floor.
FLOOR = 0.08

_WORD = re.compile(r"\w+")


def chunk_words(chunk: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(chunk.lower()))


def match(postings: Postings, parts: Sequence[Part], visible: Visible, *, pool: int) -> Matches:
    words = {word for part in parts for word in chunk_words(part.text)}
    if not words:
        return NO_MATCHES
    shared = np.bincount(np.concatenate([postings.find(word)[0] for word in words]), minlength=postings.size)
    slots = np.flatnonzero(shared)
    slots = slots[visible(slots)]
    scores = shared[slots] / (len(words) + postings.lengths[slots] - shared[slots])
    best = np.sort(top_indices(scores, pool))
    scale = 1 / FLOOR if any(part.has_subject for part in parts) else 0.0
    return Matches(slots[best], scores[best], scores[best] * scale)

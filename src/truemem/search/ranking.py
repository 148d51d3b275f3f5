"""From matches to a ranking: adding what embeddings and the memories made beside a hit say."""

from typing import NamedTuple

import numpy as np

from truemem.search.index import Index
from truemem.search.postings import Array
from truemem.search.scoring import Matches, Visible

# The share of a hit's score that goes to the memories made this many places before or after it.
_OFFSETS = np.array([-2, -1, 1, 2])
_SHARES = np.array([0.25, 0.35, 0.35, 0.25])
# The share of the best score in a conversation that goes to its other hits.
_CONVERSATION_SHARE = 0.25
_TOGETHER_SECONDS = 3600
_OTHER_TERMS_PENALTY = 0.5

#: The cosine that passes the floor with no word in common.
COSINE_FLOOR = 0.28
# The more memories there are, the nearer the nearest is by chance. It must stand out from the one this far down.
_BACKGROUND_RANK = 60
_BACKGROUND_MARGIN = 0.1
# Below this, a shared word is being used in another sense.
_UNRELATED_COSINE = 0.15
_HYBRID_FLOOR_SHARE = 0.55
# The part of a cosine that any memory would get counts for this little.
_BACKGROUND_WEIGHT = 0.2
_COVERAGE_WEIGHT = 0.8


class Ranking(NamedTuple):
    slots: Array
    scores: Array
    #: Whether each passes the floor.
    relevant: Array

    def best(self, limit: int, *, floor: bool) -> list[tuple[int, float, bool]]:
        """Highest score first, and the newer of equals."""
        places = np.flatnonzero(self.relevant if floor else self.scores > 0)
        order = places[np.lexsort((self.slots[places], self.scores[places]))[::-1][:limit]]
        return list(zip(*(each[order].tolist() for each in (self.slots, self.scores, self.relevant)), strict=True))


def lexical(matches: Matches) -> Ranking:
    return Ranking(matches.slots, matches.scores / matches.ideal, matches.relevant)


def hybrid(matches: Matches, cosines: Array, *, supported: bool) -> Ranking:
    """Cosine plus the share of the query's words that a memory covers. A cosine is NaN until a memory is embedded."""
    coverage = matches.scores / matches.ideal
    known = np.where(np.isnan(cosines), np.minimum(coverage, 1), cosines).clip(min=0)
    scores = known + _COVERAGE_WEIGHT * coverage
    passing = matches.relevant
    background = np.sort(known)[-_BACKGROUND_RANK] if len(known) >= _BACKGROUND_RANK else 0
    if supported:
        passing &= ~(cosines < _UNRELATED_COSINE)
        passing |= cosines >= max(COSINE_FLOOR, background + _BACKGROUND_MARGIN)
    passing &= scores >= _HYBRID_FLOOR_SHARE * scores.max(initial=0, where=passing)
    return Ranking(matches.slots, scores - (1 - _BACKGROUND_WEIGHT) * np.minimum(known, background), passing)


def with_context(ranking: Ranking, index: Index, visible: Visible) -> Ranking:
    """Share each hit's score with the memories made beside it, which often have a subject that only it names."""
    hits = ranking.slots[:, None]
    beside = (hits + _OFFSETS).clip(0, index.size - 1)
    linked = index.created_together(hits, beside, seconds=_TOGETHER_SECONDS) & (beside == hits + _OFFSETS)
    linked &= visible(beside)
    if not linked.any():
        return ranking
    slots, places = np.unique(np.concatenate((ranking.slots, beside[linked])), return_inverse=True)
    summed = np.bincount(places, np.concatenate((ranking.scores, (ranking.scores[:, None] * _SHARES)[linked])))
    scores = summed + _CONVERSATION_SHARE * _best_of_group(summed, index.conversations(slots))
    relevant = np.zeros(len(slots), bool)
    relevant[places[: len(hits)]] = ranking.relevant
    return Ranking(slots, scores, relevant)


def similarity(matches: Matches, index: Index, term_count: int) -> Matches:
    """Score each match by its similarity to a statement of `term_count` terms. Its other terms count against it."""
    covered = np.minimum(matches.scores / matches.ideal, 1)
    others = np.maximum(index.postings.lengths[matches.slots] / max(1, term_count) - covered, 0)
    return matches._replace(scores=matches.scores / (1 + _OTHER_TERMS_PENALTY * others))


def _best_of_group(scores: Array, groups: Array) -> Array:
    """For each score, the highest in its group. Group 0 is no group."""
    _, places = np.unique(groups, return_inverse=True)
    best = np.zeros(len(scores))
    np.maximum.at(best, places, scores)
    return np.where(groups, best[places], scores)

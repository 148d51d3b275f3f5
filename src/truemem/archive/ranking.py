"""Which conversations best match some terms. BM25 is taken of each as a whole, of its best turn and of its best run."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from truemem.search.postings import Array
from truemem.store.archive import LENGTH_BITS, NUMBER_BITS, Archive

_K1, _B_TURN, _B_WHOLE = 1.2, 0.6, 0.75
#: A run is a turn with the one before it and the one after, whose terms count for less.
_NEIGHBOUR_SHARE = 0.5
#: A term that is used more often than both of these tells little, and is slow to read.
_MANY_USES, _MANY_USES_PER_TURN = 4000, 0.1
_MOST_TERMS = 32
_UNSEEN_TURNS = 1000
#: Two terms that stand side by side in the question and in a turn count as a further one.
_PAIR_WEIGHT = 0.4


class Shelf(NamedTuple):
    """The conversations to search, as columns in the order of their ids."""

    ids: Array
    began: Array
    ended: Array
    turns: Array
    terms: Array
    #: The turns of the whole archive, all of which are in the one index.
    indexed_turns: int

    @classmethod
    def of(cls, archive: Archive, projects: list[str]) -> "Shelf":
        rows = _numbers(archive.sizes(projects)).reshape(-1, 5)
        ids, began, ended, turns, terms = rows[rows[:, 0].argsort()].T.copy()
        return cls(ids, began, ended, turns, terms, archive.totals()[1])

    def slots(self, turn_ids: Array) -> tuple[Array, Array]:
        """The place here of each turn's conversation, and whether it has one."""
        slots = np.minimum(self.ids.searchsorted(turn_ids >> NUMBER_BITS), len(self.ids) - 1)
        return slots, self.ids[slots] == turn_ids >> NUMBER_BITS


class Scores(NamedTuple):
    #: One for each conversation on the shelf.
    conversations: Array
    #: The turns that have a term, in order, each with its score and the share of the query that its run holds.
    turn_ids: Array
    turns: Array
    coverage: Array

    def best_turn(self, first: int, last: int) -> tuple[int, float] | None:
        """The id and the coverage of the best turn between two ids."""
        start, end = self.turn_ids.searchsorted([first, last + 1])
        if start == end:
            return None
        best = start + self.turns[start:end].argmax()
        return int(self.turn_ids[best]), float(self.coverage[best])


class _TermUses(NamedTuple):
    weight: float
    turn_ids: Array
    counts: Array
    lengths: Array
    slots: Array

    def importance(self, turns: int) -> float:
        """Its part in the question's subject. In a small archive, a term that it lacks must not outweigh the rest."""
        return _idf(len(self.turn_ids), turns + _UNSEEN_TURNS) if self.weight == 1 else 0


def score(archive: Archive, shelf: Shelf, query: Mapping[str, float]) -> Scores:
    """`query` has a weight for each term, which is 1 for those of its subject."""
    found = _look_up(archive, shelf, query)
    turn_ids, first = np.unique(np.concatenate([_numbers(""), *(uses.turn_ids for uses in found)]), return_index=True)
    whole, own, runs, covered = np.zeros(len(shelf.ids)), *np.zeros((3, len(turn_ids)))
    turn_count = shelf.turns.sum()
    mean_length = max(1, shelf.terms.sum()) / max(1, turn_count)
    whole_norm = _K1 * (1 - _B_WHOLE + _B_WHOLE * shelf.terms / max(1, shelf.terms.mean()))
    adjacent = np.diff(turn_ids) == 1
    for uses in found:
        rarity = uses.weight * _idf(len(uses.turn_ids), turn_count)
        counts = np.zeros(len(turn_ids))
        norm = 1 - _B_TURN + _B_TURN * uses.lengths / mean_length
        counts[turn_ids.searchsorted(uses.turn_ids)] = uses.counts / norm
        own += rarity * counts / (counts + _K1)
        beside = counts.copy()
        beside[1:] += _NEIGHBOUR_SHARE * counts[:-1] * adjacent
        beside[:-1] += _NEIGHBOUR_SHARE * counts[1:] * adjacent
        runs += rarity * beside / (beside + _K1)
        covered += uses.importance(turn_count) * (beside > 0)
        totals = np.bincount(uses.slots, uses.counts, len(shelf.ids))
        whole += uses.weight * _idf(int(np.count_nonzero(totals)), len(shelf.ids)) * totals / (totals + whole_norm)
    slots = np.concatenate([_numbers(""), *(uses.slots for uses in found)])[first]
    total = scaled(whole) + scaled(greatest(slots, own, len(whole))) + scaled(greatest(slots, runs, len(whole)))
    asked = sum(uses.importance(turn_count) for uses in found)
    return Scores(scaled(total), turn_ids, own + runs, covered / (asked or 1))


def _look_up(archive: Archive, shelf: Shelf, query: Mapping[str, float]) -> list[_TermUses]:
    """The uses of each term, and of each pair. The commonest terms count only if the others find nothing."""
    most = max(_MANY_USES, int(_MANY_USES_PER_TURN * shelf.indexed_turns))
    own = {term: _numbers(archive.uses(term, most + 1)) for term in list(query)[:_MOST_TERMS]}
    rare = {term: uses for term, uses in own.items() if len(uses) <= most}
    found = [_on_shelf(shelf, uses, query[term]) for term, uses in rare.items()]
    if not any(len(uses.turn_ids) for uses in found):
        common = [term for term in own if term not in rare][:3]
        found += [_on_shelf(shelf, _numbers(archive.uses(term, -1)), query[term]) for term in common]
    for first, second in pairwise(own):
        if len(rare.get(first, ())) and len(rare.get(second, ())):
            weight = _PAIR_WEIGHT * min(query[first], query[second])
            found.append(_on_shelf(shelf, _numbers(archive.uses_together(first, second)), weight))
    return found


def _on_shelf(shelf: Shelf, index_ids: Array, weight: float) -> _TermUses:
    index_ids, counts = np.unique(index_ids, return_counts=True)
    slots, kept = shelf.slots(index_ids >> LENGTH_BITS)
    index_ids = index_ids[kept]
    return _TermUses(weight, index_ids >> LENGTH_BITS, counts[kept], index_ids & ((1 << LENGTH_BITS) - 1), slots[kept])


def greatest(slots: Array, scores: Array, size: int) -> Array:
    """The greatest of the scores in each slot."""
    best = np.zeros(size)
    np.maximum.at(best, slots, scores)
    return best


def scaled(scores: Array) -> Array:
    shares: Array = scores / (scores.max(initial=0) or 1)
    return shares


def _idf(having: int, among: int) -> float:
    return float(np.log(1 + (among - having + 0.5) / (having + 0.5)))


def _numbers(listed: str) -> Array:
    return np.fromstring(listed, np.int64, sep=",") if listed else np.zeros(0, np.int64)

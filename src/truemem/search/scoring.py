"""Scoring texts by their words, with BM25 or Jaccard, and deciding whether a match is worth sending unasked."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from truemem.search.postings import Array, Postings
from truemem.search.query import Part, split_query
from truemem.search.vocabulary import specificity, synonyms_of
from truemem.text.terms import chunk_terms

K1 = 0.9
B = 0.4

#: The evidence that passes the floor. A specific word that few memories hold gives about 1, an everyday word 0.25.
FLOOR = 0.45
#: A match must also have this share of the best one's score.
FLOOR_SHARE = 0.5
#: The Jaccard similarity that passes the floor.
JACCARD_FLOOR = 0.08

# Rarity is judged as if the store also held this many memories on other subjects: it may hold only one.
_UNSEEN_TEXTS = 300
_COMMON_WORD_WEIGHT = 0.5
_VARIANT_WEIGHT = 0.8
_SYNONYM_WEIGHT = 0.55
_SYNONYM_EVIDENCE = 0.7
# A word that this many memories hold is not also looked for under other spellings and names.
_ENOUGH_MATCHES = 150
_FLOOR_PER_TERM = 0.015
_PARTS_WITH_VARIANTS = 12
_POSTINGS_BUDGET = 3000
_MIN_PART_BUDGET = 1500
_WORD = re.compile(r"\w+")

#: Gives a mask of the slots that may be returned.
Visible = Callable[[Array], Array]
_MIN_POOL = 100


class Matches(NamedTuple):
    """Parallel arrays, one entry for each of the best slots, in ascending order of slot."""

    slots: Array
    scores: Array
    #: Evidence as a multiple of the floor.
    evidence: Array
    #: The score of an average text that holds every term of the query.
    ideal: float = 1.0

    @property
    def relevant(self) -> Array:
        passing = self.evidence >= 1
        passing &= self.scores >= FLOOR_SHARE * self.scores.max(initial=0, where=passing)
        return passing

    def at(self, slots: Array) -> "Matches":
        """The same matches for other slots, with zeros for those that did not match."""
        if not len(self.slots):
            return Matches(slots, np.zeros(len(slots)), np.zeros(len(slots)), self.ideal)
        places = self.slots.searchsorted(slots).clip(max=len(self.slots) - 1)
        found = self.slots[places] == slots
        return Matches(slots, self.scores[places] * found, self.evidence[places] * found, self.ideal)


NO_MATCHES = Matches(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


class _QueryTerm(NamedTuple):
    slots: Array
    counts: Array
    weight: float
    evidence: float


def bm25(postings: Postings, parts: Sequence[Part], visible: Visible, *, pool: int) -> Matches:
    """The best `pool` or so of the visible slots. With several parts, a slot takes its best one."""
    if not parts:
        return NO_MATCHES
    if len(parts) == 1:
        return bm25_terms(postings, dict.fromkeys(parts[0].terms, 1.0), visible, pool=pool)
    budget = min(max(_MIN_PART_BUDGET, 10 * _POSTINGS_BUDGET // len(parts)), _POSTINGS_BUDGET)
    found = []
    for number, part in enumerate(parts):
        query, variants = dict.fromkeys(part.terms, part.weight), number < _PARTS_WITH_VARIANTS
        found.append(bm25_terms(postings, query, visible, pool=pool // 4, budget=budget, variants=variants))
    slots, places = np.unique(np.concatenate([each.slots for each in found]), return_inverse=True)
    scores, evidence = np.zeros((2, len(slots)), np.float32)
    np.maximum.at(scores, places, np.concatenate([each.scores for each in found]))
    np.maximum.at(evidence, places, np.concatenate([each.evidence for each in found]))
    best = np.sort(top_indices(scores, pool))
    return Matches(slots[best], scores[best], evidence[best], max(each.ideal for each in found))


def bm25_terms(
    postings: Postings,
    query: Mapping[str, float],
    visible: Visible,
    *,
    pool: int,
    budget: int = _POSTINGS_BUDGET,
    variants: bool = True,
) -> Matches:
    """Score terms with their weights. The rarest find the slots, and the others only add to what those found."""
    terms, ideal = _look_up(postings, query, variants=variants)
    if not terms:
        return Matches(NO_MATCHES.slots, NO_MATCHES.scores, NO_MATCHES.evidence, ideal)
    terms.sort(key=lambda term: len(term.slots))
    leading = spent = 0
    while leading < len(terms) and (spent < pool or spent + len(terms[leading].slots) <= budget):
        spent += len(terms[leading].slots)
        leading += 1
    slots, scores, evidence = _accumulate(postings, terms[:leading], visible, pool)
    if leading < len(terms) and len(slots) < min(pool, spent) // 4:
        # The rare terms are mostly in other projects' memories.
        leading = len(terms)
        slots, scores, evidence = _accumulate(postings, terms, visible, pool)
    if trailing := terms[leading:]:
        counts = _counts(trailing, slots)
        weights = np.array([(term.weight * (K1 + 1), term.evidence) for term in trailing], np.float32).T
        scores += weights[0].dot(counts / (counts + _damping(postings, slots)))
        evidence += weights[1].dot(np.sign(counts))
    # A longer query shares a word with some memory by chance more often.
    return Matches(slots, scores, evidence / (FLOOR + _FLOOR_PER_TERM * min(len(query), 20)), ideal)


def bm25_among(postings: Postings, parts: Sequence[Part], slots: Array) -> Array:
    """The scores of a few slots, each by its best part. It costs little however many others hold the terms."""
    scores, damping = np.zeros(len(slots)), _damping(postings, slots)
    for part in parts:
        if terms := _look_up(postings, dict.fromkeys(part.terms, part.weight), variants=False)[0]:
            counts = _counts(terms, slots)
            scores = np.maximum(scores, np.dot([term.weight for term in terms], counts / (counts + damping)))
    return scores


def chunk_words(chunk: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(chunk.lower()))


def jaccard(postings: Postings, parts: Sequence[Part], visible: Visible, *, pool: int) -> Matches:
    """Score as True-Mem does: the words that two texts share, as a share of the words in either."""
    words = {word for part in parts for word in chunk_words(part.text)}
    if not words:
        return NO_MATCHES
    shared = np.bincount(np.concatenate([postings.find(word)[0] for word in words]), minlength=postings.size)
    slots = np.flatnonzero(shared)
    slots = slots[visible(slots)]
    scores = shared[slots] / (len(words) + postings.lengths[slots] - shared[slots])
    best = np.sort(top_indices(scores, pool))
    scale = 1 / JACCARD_FLOOR if any(part.has_subject for part in parts) else 0.0
    return Matches(slots[best], scores[best], scores[best] * scale)


def top_indices(scores: Array, count: int) -> Array:
    """The indices of the `count` highest scores, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else scores.argpartition(-count)[-count:]


def _look_up(postings: Postings, query: Mapping[str, float], *, variants: bool) -> tuple[list[_QueryTerm], float]:
    size = postings.size
    scale = math.log(size + _UNSEEN_TEXTS)
    found, ideal = [], 0.0
    for word, emphasis in query.items():
        specific = specificity(word)
        weight = emphasis * (_COMMON_WORD_WEIGHT + (1 - _COMMON_WORD_WEIGHT) * specific)
        slots, counts = postings.find(word)
        doc_count = len(slots)
        ideal += weight * _idf(size, doc_count)
        forms = [(slots, counts, 1.0, specific)]
        if variants and specific and doc_count < _ENOUGH_MATCHES:
            synonyms = synonyms_of(word, query, latin_only=postings.vocabulary.is_all_latin)
            if synonyms:
                others, other_counts = postings.find_any(synonyms, besides=slots)
                forms.append((others, other_counts, _SYNONYM_WEIGHT, _SYNONYM_EVIDENCE * specific))
            for other, similarity in postings.vocabulary.variants(word):
                if other not in query and (other,) not in synonyms:
                    closeness = _VARIANT_WEIGHT * similarity**2
                    forms.append((*postings.find(other), closeness, similarity**2 * min(specific, specificity(other))))
        for slots, counts, closeness, proof in forms:
            if len(slots):
                # A rare misspelling of a common word is no rarer than that word.
                common = max(doc_count, len(slots))
                rarity = math.sqrt(max(0.0, 1 - math.log(common) / scale))
                term_weight = weight * closeness * _idf(size, common)
                found.append(_QueryTerm(slots, counts, term_weight, emphasis * proof * rarity))
    return found, ideal or 1.0


def _idf(size: int, doc_count: int) -> float:
    return math.log(1 + (size - doc_count + 0.5) / (doc_count + 0.5))


def _damping(postings: Postings, slots: Array) -> Array:
    return postings.lengths.take(slots) * (K1 * B / postings.mean_length) + K1 * (1 - B)


def _counts(terms: list[_QueryTerm], slots: Array) -> Array:
    """How often each term, a row, is in each slot."""
    wanted, found, counts = slots.astype(np.int32), [], []
    for term in terms:
        places = term.slots.searchsorted(wanted)
        found.append(term.slots.take(places, mode="clip"))
        counts.append(term.counts.take(places, mode="clip"))
    return np.multiply(counts, np.equal(found, wanted), dtype=np.float32)


def _accumulate(postings: Postings, terms: list[_QueryTerm], visible: Visible, pool: int) -> tuple[Array, Array, Array]:
    """The best `pool` visible slots that hold any of the terms, with their scores and evidence."""
    listed = np.concatenate([term.slots for term in terms])
    counts = np.concatenate([term.counts for term in terms], dtype=np.float32)
    sizes = [len(term.slots) for term in terms]
    gains = np.array([term.weight * (K1 + 1) for term in terms], np.float32).repeat(sizes)
    proofs = np.array([term.evidence for term in terms], np.float32).repeat(sizes)
    # A stable sort merges the terms' ascending runs, which brings each slot's entries together.
    order = listed.argsort(kind="stable")
    listed, counts = listed.take(order), counts.take(order)
    gains = gains.take(order) * counts / (counts + _damping(postings, listed))
    first = np.ones(len(listed), bool)
    first[1:] = listed[1:] != listed[:-1]
    slots, groups = listed[first], first.cumsum() - 1
    scores = np.bincount(groups, gains) * visible(slots)
    best = top_indices(scores, pool)
    best.sort()
    best = best[scores.take(best) > 0]
    return slots.take(best), scores.take(best), np.bincount(groups, proofs.take(order)).take(best)


class PassageHit(NamedTuple):
    #: The passage's place in the sequence that was indexed.
    number: int
    score: float
    relevant: bool


class PassageIndex:
    """Ranks a few thousand texts held in memory, with the same scores and floor as memories."""

    def __init__(self, passages: Sequence[str]) -> None:
        self._postings = Postings.build(list(passages), chunk_terms)

    def search(self, query: str, *, limit: int, floor: bool = False) -> list[PassageHit]:
        """The best passages first. With `floor`, only those that are worth sending unasked."""
        pool = max(_MIN_POOL, 4 * limit)
        found = bm25(self._postings, split_query(query), lambda slots: np.ones(len(slots), bool), pool=pool)
        hits = map(PassageHit, found.slots.tolist(), found.scores.tolist(), found.relevant.tolist())
        return sorted((hit for hit in hits if hit.relevant or not floor), key=lambda hit: -hit.score)[: max(0, limit)]

"""The parts of search by meaning that need no model."""

import numpy as np

from truemem.models import Document
from truemem.search.embeddings.embedder import CircuitBreaker
from truemem.search.embeddings.vectors import Vectors
from truemem.search.index import Index
from truemem.text.terms import chunk_terms


def test_the_breaker_opens_at_three_failures_in_five_minutes_and_closes_again():
    now = 0
    breaker = CircuitBreaker(lambda: now)
    for now in (0, 200, 301):  # noqa: B007
        breaker.stopped(failed=True)
    assert not breaker.is_open
    now = 400
    breaker.stopped(failed=True)
    assert breaker.is_open
    now = 501
    assert not breaker.is_open


def test_any_stop_is_followed_by_a_pause_of_a_second():
    now = 0
    breaker = CircuitBreaker(lambda: now)
    assert breaker.delay == 0
    for _ in range(3):
        breaker.stopped(failed=False)
    now = 0.25
    assert (breaker.delay, breaker.is_open) == (0.75, False)


def test_the_shortlist_of_a_large_store_keeps_the_nearest_vector_after_packing():
    random = np.random.default_rng(0)
    rows = random.normal(0, 25, (5000, 384)).clip(-127, 127).astype(np.int8)
    index = Index.build([Document(str(n), str(n), None, None, 0) for n in range(len(rows))], chunk_terms)
    vectors = Vectors(index, 384)
    assert vectors.fill(index.keys, rows) == len(rows)
    index.apply("0", None)
    index = index.packed()
    vectors.follow(index)
    for number in (1, 2500, 4999):
        query = rows[number] + random.normal(0, 50, (1, 384))
        assert [index.ids[slot] for slot in vectors.nearest(query, index.alive, 1)] == [str(number)]

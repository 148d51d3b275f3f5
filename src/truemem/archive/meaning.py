"""Embedding the archive's turns, and scoring conversations by how near they are to a question in meaning."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from truemem import paths
from truemem.archive.ranking import Scores, Shelf, greatest, scaled
from truemem.errors import InputError
from truemem.search.embeddings.embedder import CircuitBreaker, Embedder
from truemem.search.postings import Array
from truemem.store.archive import Archive

#: A turn says what it is about at its start, and the model's time grows with the length.
_EMBEDDED_CHARS = 600
_BATCH = 64
_ROWS_PER_BLOCK = 2048
_MODEL_FACT = "model"
#: Below this cosine, two texts are no more alike than any two.
_UNRELATED = 0.2
_WEIGHT = 0.6


def embed_archive(home: Path, model: str, advance: Callable[[int], None]) -> None:
    """Give each turn of the user's and the assistant's a vector, newest first."""
    with closing(Archive(paths.archive_file(home), timeout=60)) as archive:
        if archive.fact(_MODEL_FACT) != model:
            with archive.connection.transaction(durable=False):
                archive.clear_vectors()
                archive.set_fact(_MODEL_FACT, model)
        embedder = Embedder(model, paths.models_folder(home), home / "archive.fault", CircuitBreaker())
        try:
            before = 2**62
            while turns := {turn.id: turn for turn in archive.unembedded(before, _BATCH)}:
                before = min(turns)
                vectors = _embedded(embedder, {id_: turn.text[:_EMBEDDED_CHARS] for id_, turn in turns.items()})
                with archive.connection.transaction(durable=False):
                    archive.put_vectors((turns[id_], vector) for id_, vector in vectors.items())
                advance(len(turns))
        finally:
            embedder.stop()


def _embedded(embedder: Embedder, texts: dict[int, str]) -> dict[int, bytes]:
    embedder.start()
    for key, text in texts.items():
        embedder.send(key, text, urgent=False)
    vectors: dict[int, bytes] = {}
    while len(vectors) < len(texts):
        if not embedder.running:
            raise InputError(f"the archive cannot be embedded: {embedder.problem() or 'the worker has stopped'}")
        time.sleep(0.02)
        vectors |= {answer.key: answer.vector for answer in embedder.receive(1)}
    return vectors


def with_meaning(archive: Archive, shelf: Shelf, scores: Scores, model: str, question: bytes) -> Scores:
    """The scores by words, joined by those by meaning. A turn that is near in meaning counts as a match."""
    if archive.fact(_MODEL_FACT) != model:
        return scores
    ids, cosines = _cosines(archive, shelf, np.frombuffer(question, np.int8).astype(np.float32))
    near = cosines > _UNRELATED
    ids, nearness = ids[near], scaled(cosines[near] - _UNRELATED)
    by_meaning = greatest(shelf.slots(ids)[0], nearness, len(shelf.ids))
    turn_ids = np.union1d(scores.turn_ids, ids)
    turns, coverage = np.zeros((2, len(turn_ids)))
    by_words = turn_ids.searchsorted(scores.turn_ids)
    turns[by_words], coverage[by_words] = scaled(scores.turns), scores.coverage
    turns[turn_ids.searchsorted(ids)] += _WEIGHT * nearness
    # The less of the question that any turn spells out, the less its words should decide.
    trust = max(0.3, scores.coverage.max(initial=0))
    return Scores(scaled(trust * scores.conversations + _WEIGHT * by_meaning), turn_ids, turns, coverage)


def _cosines(archive: Archive, shelf: Shelf, question: Array) -> tuple[Array, Array]:
    unit = question / max(1, np.linalg.norm(question))
    rows = (row for row in archive.vectors(shelf.ids.tolist()) if len(row[1]) == len(question))
    ids, cosines = [], [np.zeros(0, np.float32)]
    while block := list(islice(rows, _ROWS_PER_BLOCK)):
        ids += [turn_id for turn_id, _ in block]
        vectors = np.frombuffer(b"".join(vector for _, vector in block), np.int8).reshape(len(block), -1)
        floats = vectors.astype(np.float32)
        cosines.append(floats @ unit / np.sqrt(np.einsum("ij,ij->i", floats, floats)).clip(min=1))
    return np.array(ids, np.int64), np.concatenate(cosines)

"""Search over the store: the one entry to the index, the rankers and embeddings."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from truemem.config import Settings
from truemem.errors import StoreError
from truemem.files import remove_file
from truemem.log import log
from truemem.models import MAX_MEMORY_CHARS
from truemem.search import ranking, scoring
from truemem.search.embeddings.vectors import drop_removed, rows_of
from truemem.search.index import Index, LiveIndex, text_key
from truemem.search.postings import Array
from truemem.search.query import Part, split_query
from truemem.search.scoring import Matches, Visible
from truemem.store.revisions import Revisions
from truemem.text.terms import chunk_terms, terms

if TYPE_CHECKING:
    from truemem.search.embeddings.embedder import CircuitBreaker
    from truemem.search.embeddings.semantic import SemanticSearch


_SEARCH_POOL = 120
_NEIGHBOUR_POOL = 48
_HINT_WEIGHT = 0.5
_EMBEDDED_PARTS = 8
_SAVE_RETRY_SECONDS = 60
_ABANDONED_SECONDS = 3600


class Hit(NamedTuple):
    id: str
    #: The score as a share of the best hit's.
    relevance: float
    #: It passes the floor for being sent unasked.
    relevant: bool


class Neighbour(NamedTuple):
    id: str
    #: None without embeddings, or if the model does not know the language.
    cosine: float | None


class Searcher:
    """Searches a store and follows its changes. Searching writes no file, so it is safe inside a transaction."""

    def __init__(self, source: Revisions, *, folder: Path, models: Path, settings: Callable[[], Settings]) -> None:
        self._source = source
        self._folder, self._models = folder, models
        self._settings = settings
        self._jaccard = False
        self._live = LiveIndex(source, folder / "bm25.index", chunk_terms)
        self._semantic: SemanticSearch | None = None
        self._breaker: CircuitBreaker | None = None
        self._save_fault: str | None = None
        self._next_save = 0.0
        self._has_maintained = False

    @property
    def embeddings_in_use(self) -> bool:
        return self._semantic is not None and self._semantic.in_use

    def refresh(self) -> None:
        self._current()

    def search(self, query: str, *, project: str | None, limit: int, floor: bool = False) -> list[Hit]:
        """The active memories that are global or the project's, best first. With `floor`, only relevant ones."""
        index, parts = self._current(), split_query(query)
        on_subject = [part for part in parts if part.has_subject]
        if limit <= 0 or not index.size or not query.strip() or (floor and not on_subject):
            return []
        visible = index.visible_to(project, candidates=False)
        # Only embeddings and the memories made beside a hit can lift a match from far down.
        pool = max(0 if floor and not self._semantic else _SEARCH_POOL, 2 * limit)
        score_words = scoring.jaccard if self._jaccard else scoring.bm25
        matches = score_words(index.postings, parts, visible, pool=pool)
        ranked = ranking.lexical(matches)
        if found := self._semantic_matches((on_subject or parts)[:_EMBEDDED_PARTS], matches, index, visible, pool):
            matches, cosines, supported = found
            ranked = ranking.hybrid(matches, cosines, supported=supported and bool(on_subject))
        # What is made beside a hit never passes the floor for that, so a prompt need not wait for it.
        if not (self._jaccard or floor):
            ranked = ranking.with_context(ranked, index, visible)
        best = ranked.best(limit, floor=floor)
        return [Hit(index.ids[slot], score / best[0][1], relevant) for slot, score, relevant in best]

    def embed(self, text: str) -> bytes | None:
        """A text's vector, if the model is loaded and knows its language."""
        index = self._current()
        embedded = self._semantic.embed([text], index) if self._semantic else None
        return embedded[1][0].vector if embedded and embedded[1][0].supported else None

    def candidates(self, query: str, *, project: str | None, limit: int) -> list[str]:
        """The ids of the candidates that share words with a query, best first."""
        index = self._current()
        slots = index.candidates_of(project)
        parts = [part for part in split_query(query) if part.has_subject] if len(slots) else []
        if not parts:
            return []
        if self._jaccard:
            ranked = ranking.lexical(scoring.jaccard(index.postings, parts, lambda at: np.isin(at, slots), pool=limit))
        else:
            scores = scoring.bm25_among(index.postings, parts, slots)
            ranked = ranking.Ranking(slots, scores, scores > 0)
        return [index.ids[slot] for slot, _, _ in ranked.best(limit, floor=False)]

    def neighbours(
        self, text: str, *, project: str | None, limit: int, hints: Sequence[str] = (), elsewhere: bool = False
    ) -> list[Neighbour]:
        """The memories and candidates most like a statement, nearest first. `hints` are further words to look for.

        With `elsewhere`, it looks among the other projects' memories instead.
        """
        index = self._current()
        if limit <= 0 or not index.size:
            return []
        visible = index.of_other_projects(project) if elsewhere else index.visible_to(project, candidates=True)
        pool = max(_NEIGHBOUR_POOL, 2 * limit)
        statement = Part(text[:MAX_MEMORY_CHARS], terms(text[:MAX_MEMORY_CHARS]))
        if self._jaccard:
            matches = scoring.jaccard(index.postings, [statement, Part(" ".join(hints), [])], visible, pool=pool)
        else:
            own = dict.fromkeys(statement.terms, 1.0)
            query = dict.fromkeys(terms(" ".join(hints)), _HINT_WEIGHT) | own
            matches = scoring.bm25_terms(index.postings, query, visible, pool=pool)
            matches = ranking.similarity(matches, index, len(own))
        ranked, cosine_of = ranking.lexical(matches), {}
        if found := self._semantic_matches([statement], matches, index, visible, pool):
            matches, cosines, supported = found
            ranked = ranking.hybrid(matches, cosines, supported=supported)
            known = ~np.isnan(cosines) & supported
            cosine_of = dict(zip(matches.slots[known].tolist(), cosines[known].clip(-1, 1).tolist(), strict=True))
        # The same text comes first even if it has no terms at all.
        same = np.flatnonzero(index.keys == text_key(text))
        slots = [*same[visible(same)].tolist(), *(slot for slot, _, _ in ranked.best(limit, floor=False))]
        return [Neighbour(index.ids[slot], cosine_of.get(slot)) for slot in [*dict.fromkeys(slots)][:limit]]

    def sync(self) -> None:
        """Finish everything now: the index, the model's download, embedding and saving."""
        self._current()
        self._next_save = 0
        if self._live.unsaved():
            self._save(self._live.save)
        if self._semantic:
            try:
                self._semantic.finish()
            finally:
                if self._semantic.worth_saving(final=True):
                    self._save(self._semantic.save)

    def maintain(self) -> bool:
        """Do one short slice of background work. True if more is left."""
        self._current()
        if self._live.worth_saving() and self._save(self._live.save):
            return self._semantic is not None
        if self._semantic is None:
            return False
        # A command does one slice as it ends, and should not start a worker only to stop it.
        first = not self._has_maintained
        self._has_maintained = True
        if first or self._semantic.step():
            return True
        if self._semantic.worth_saving(final=False):
            self._save(self._semantic.save)
        return False

    def reset(self) -> None:
        """Drop the index in memory, which may hold changes that the store has rolled back."""
        self._live.forget()

    def erase(self) -> None:
        """Leave no term or vector of a removed memory in any file."""
        self._current()
        try:
            self._erase_files()
        except OSError as error:
            raise StoreError(f"cannot clear the search index: {error.strerror}. Delete {self._folder}") from error
        self._save(self._live.save)

    def problems(self) -> list[str]:
        self._follow_settings()
        found = [self._save_fault] if self._save_fault else []
        if self._semantic and (problem := self._semantic.problem()):
            found.append(f"Embeddings are on, but search is by words alone: {problem}.")
        return found

    def close(self) -> None:
        # A busy or broken store is reported where it is used, and must not keep a program from ending.
        with suppress(StoreError):
            try:
                if self._live.worth_saving():
                    self._save(self._live.save)
            finally:
                self._close_semantic(save=True)

    def _current(self) -> Index:
        self._follow_settings()
        return self._live.current()

    def _follow_settings(self) -> None:
        settings = self._settings()
        if (settings.ranker == "jaccard") != self._jaccard:
            self._jaccard = not self._jaccard
            name, analyse = ("jaccard", scoring.chunk_words) if self._jaccard else ("bm25", chunk_terms)
            self._live = LiveIndex(self._source, self._folder / f"{name}.index", analyse)
        model = settings.embedding_model if settings.embeddings_enabled else None
        if self._semantic and self._semantic.model != model:
            self._close_semantic(save=False)
        if self._semantic:
            self._semantic.live = self._live
        elif model is not None:
            from truemem.search.embeddings.embedder import CircuitBreaker
            from truemem.search.embeddings.semantic import SemanticSearch

            self._breaker = self._breaker or CircuitBreaker()
            self._semantic = SemanticSearch(
                model, self._source, self._live, folder=self._folder, models=self._models, breaker=self._breaker
            )

    def _close_semantic(self, *, save: bool) -> None:
        semantic, self._semantic = self._semantic, None
        if semantic:
            semantic.close()
            if save and semantic.worth_saving(final=False):
                self._save(semantic.save)

    def _semantic_matches(
        self, parts: Sequence[Part], matches: Matches, index: Index, visible: Visible, pool: int
    ) -> tuple[Matches, Array, bool] | None:
        """The matches joined by the slots nearest in meaning, their cosines, and whether the model read the query."""
        if self._semantic is None or not parts:
            return None
        embedded = self._semantic.embed([part.text for part in parts], index)
        if embedded is None:
            return None
        vectors, embeddings = embedded
        supported = any(each.supported for each in embeddings)
        used = [(each, part) for each, part in zip(embeddings, parts, strict=True) if each.supported or not supported]
        queries = rows_of(each.vector for each, _ in used)
        slots = np.union1d(matches.slots, vectors.nearest(queries, visible(np.arange(index.size)), pool))
        cosines = (vectors.cosines(queries, slots) * [part.weight for _, part in used]).max(axis=1)
        return matches.at(slots), np.where(vectors.present[slots], cosines, np.nan), supported

    def _save(self, save: Callable[[], None]) -> bool:
        """Run `save`, and say whether it worked. The files are a cache, so a failure is noted and not raised."""
        if time.monotonic() < self._next_save:
            return False
        try:
            save()
            for path in self._folder.glob("*.tmp-*"):
                with suppress(OSError):
                    if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        remove_file(path)
        except OSError as error:
            log.warning("cannot save the search index: %s", error.strerror)
            self._save_fault = (
                f"The search index cannot be saved ({error.strerror}), so every start builds it again. "
                f"Make {self._folder} writable, or free some space."
            )
            self._next_save = time.monotonic() + _SAVE_RETRY_SECONDS
            return False
        self._save_fault = None
        return True

    def _erase_files(self) -> None:
        for path in [*self._folder.glob("*.tmp-*"), *self._folder.glob("*.index")]:
            remove_file(path)
        for path in self._folder.glob("*.vectors"):
            try:
                self._live.write_guarded(path, partial(drop_removed, path))
            except OSError:
                remove_file(path)

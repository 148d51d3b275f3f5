"""Keeping a vector for every memory, and embedding queries, without ever holding up a prompt."""

import sys
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from truemem.files import file_stamp
from truemem.models import MAX_MEMORY_CHARS
from truemem.search.embeddings.embedder import CircuitBreaker, Embedder
from truemem.search.embeddings.vectors import Vectors, rows_of
from truemem.search.embeddings.worker import Embedding
from truemem.search.index import Index, LiveIndex, text_key
from truemem.search.postings import Array
from truemem.store.revisions import Revisions

_QUERY_SECONDS = 0.15
_SLICE_SECONDS = 0.02
# A process that still asks this long after its first query is likely to live until the model has loaded.
_LONG_LIVED_SECONDS = 1.0
_BATCH = 64
_RECENT_QUERIES = 64


class SemanticSearch:
    def __init__(
        self,
        model: str,
        source: Revisions,
        live: LiveIndex,
        *,
        folder: Path,
        models: Path,
        breaker: CircuitBreaker,
    ) -> None:
        self.model = model
        self.live = live
        stem = f"{zlib.crc32(model.encode('utf-8', 'replace')):08x}"
        self._path = folder / f"{stem}.vectors"
        self._source = source
        self._breaker = breaker
        self._embedder = Embedder(model, models, folder / f"{stem}.fault", breaker)
        self._vectors: Vectors | None = None
        self._fingerprint: int | None = None
        self._read_stamp: tuple[int, int, int] | None = None
        self._unsaved = 0
        self._first_query: float | None = None
        # A statement is embedded to find its neighbours, so its vector is at hand when it is stored.
        self._recent: dict[int, Embedding] = {}
        self._asked: set[int] = set()

    @property
    def in_use(self) -> bool:
        return self._embedder.ready

    def embed(self, texts: Sequence[str], index: Index) -> tuple[Vectors, list[Embedding]] | None:
        """The memories' vectors and these texts' embeddings, or None if the worker cannot give them promptly."""
        now = time.monotonic()
        self._first_query = self._first_query or now
        if now - self._first_query >= _LONG_LIVED_SECONDS:
            self._embedder.start()
        self._collect(index, 0)
        if not self._embedder.ready or self._asked:
            return None
        keys = [text_key(text) for text in texts]
        for key, text in zip(keys, texts, strict=True):
            if key in self._recent:
                self._recent[key] = self._recent.pop(key)
            elif key not in self._asked:
                self._asked.add(key)
                self._embedder.send(key, text[:MAX_MEMORY_CHARS], urgent=True)
        deadline = time.monotonic() + _QUERY_SECONDS
        while self._asked and (left := deadline - time.monotonic()) > 0:
            self._collect(index, left)
        if not self._vectors or not all(key in self._recent for key in keys):
            return None
        self._request_missing(self._vectors)
        return self._vectors, [self._recent[key] for key in keys]

    def step(self, *, show_progress: bool = False) -> bool:
        """Do a moment's work towards a vector for every memory. True if more is left."""
        embedder = self._embedder
        embedder.start(show_progress=show_progress)
        if not embedder.running:
            if embedder.fault or self._breaker.is_open:
                return False
            time.sleep(min(_SLICE_SECONDS, self._breaker.delay))
            return True
        index = self.live.current()
        self._collect(index, 0)
        if embedder.waiting or not embedder.ready:
            time.sleep(_SLICE_SECONDS)
            self._collect(index, 0)
        if self._vectors and embedder.ready:
            self._request_missing(self._vectors)
            return bool(embedder.waiting)
        return not embedder.fault

    def finish(self) -> None:
        """Download the model and embed every memory, with progress bars if a person is watching."""
        interactive = sys.stderr is not None and sys.stderr.isatty()
        more = self.step(show_progress=interactive)
        while more and not self._embedder.ready:
            more = self.step(show_progress=interactive)
        if more and interactive:
            self._finish_with_bar()
        while more and self.step():
            pass

    def worth_saving(self, *, final: bool) -> bool:
        # The file is written whole, so a large one waits for more new vectors than a small one.
        return self._vectors is not None and self._unsaved > (0 if final else self._vectors.index.size // 200)

    def save(self) -> None:
        vectors, fingerprint = self._vectors, self._fingerprint
        if vectors is None or fingerprint is None:
            return

        def write(index: Index) -> None:
            vectors.follow(index)
            self._read_file(vectors, fingerprint)
            vectors.save(self._path, fingerprint)
            self._read_stamp = file_stamp(self._path)

        self._unsaved = 0
        self.live.write_guarded(self._path, write)

    def problem(self) -> str | None:
        return self._embedder.problem()

    def close(self) -> None:
        self._embedder.stop()

    def _finish_with_bar(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
            task = bar.add_task("Embedding memories")
            while self.step():
                if self._vectors:
                    bar.update(task, total=self._vectors.index.size, completed=int(self._vectors.present.sum()))

    def _collect(self, index: Index, seconds: float) -> None:
        answers = self._embedder.receive(seconds)
        for answer in answers:
            if answer.key in self._asked:
                self._recent[answer.key] = answer
        while len(self._recent) > _RECENT_QUERIES:
            del self._recent[next(iter(self._recent))]
        self._asked &= self._embedder.waiting
        fingerprint = self._embedder.fingerprint
        if fingerprint is not None and fingerprint != self._fingerprint:
            self._vectors = Vectors(index, self._embedder.dimensions)
            self._fingerprint, self._read_stamp = fingerprint, None
            self._recent.clear()
        if self._vectors is None or self._fingerprint is None:
            return
        self._vectors.follow(index)
        if len(self._missing(self._vectors)):
            self._read_file(self._vectors, self._fingerprint)
            known = [*answers, *self._recent.values()]
            if known:
                keys = np.array([each.key for each in known], np.int64)
                self._unsaved += self._vectors.fill(keys, rows_of(each.vector for each in known))

    def _read_file(self, vectors: Vectors, fingerprint: int) -> None:
        """Take in what this or another process has saved."""
        stamp = file_stamp(self._path)
        if stamp != self._read_stamp:
            self._read_stamp = stamp
            vectors.load(self._path, fingerprint)

    def _missing(self, vectors: Vectors) -> Array:
        return np.flatnonzero(vectors.index.alive & ~vectors.present)

    def _request_missing(self, vectors: Vectors) -> None:
        """Keep the worker supplied, newest first."""
        missing = self._missing(vectors)
        if len(missing) and len(self._embedder.waiting) < _BATCH // 2:
            keys = {vectors.index.ids[slot]: int(vectors.index.keys[slot]) for slot in missing[-_BATCH:].tolist()}
            for memory_id, text in self._source.texts(list(keys)).items():
                # The text may have been edited since the index last looked.
                if text_key(text) == keys[memory_id]:
                    self._embedder.send(keys[memory_id], text[:MAX_MEMORY_CHARS], urgent=False)

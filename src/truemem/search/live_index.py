"""Keeping an index in step with the store, and on disk between starts."""

import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import Stemmer

from truemem.models import Document
from truemem.search.index import Index
from truemem.search.postings import Analyser
from truemem.text import terms

log = logging.getLogger("truemem")

# Raise it with any change to the saved arrays or to how text becomes terms.
_FORMAT = 1
# Beyond this many changes, and a quarter of the index, building is quicker than applying them.
_MANY_CHANGES = 2000
_MAX_UNPACKED_SLOTS = 4000
# A new process applies this many changes in about a millisecond.
_CHANGES_WORTH_SAVING = 24


class DocumentSource(Protocol):
    """What search needs from the store."""

    def revision(self) -> tuple[str, int]:
        """The store's id and its last change number."""

    def documents(self) -> Iterator[Document]:
        """Every active memory and candidate, oldest first."""

    def changes(self, since: int) -> list[tuple[str, Document | None]]:
        """The present state of each memory changed after `since`; None if it is no longer searchable."""

    def texts(self, ids: Sequence[str]) -> dict[str, str]:
        """The texts of those of these memories that exist."""


class LiveIndex:
    def __init__(self, source: DocumentSource, path: Path, analyse: Analyser) -> None:
        self.path = path
        self._source = source
        self._analyse = analyse
        self._index: Index | None = None
        self._store, self._change = "", 0
        self._saved_change: int | None = None
        self._removals = 0

    def current(self) -> Index:
        """The index as of the store's last change."""
        store, change = self._source.revision()
        if self._index is not None and (store, change) == (self._store, self._change):
            return self._index
        # Should the store fail half-way, the next call starts again from the file.
        index, self._index = self._index, None
        if index is None or store != self._store or change < self._change:
            index = self._load(store, change)
        if index is not None and change > self._change:
            index = self._catch_up(index)
        if index is None:
            index = Index.build(self._source.documents(), self._analyse)
            self._saved_change = None
            self._removals += 1
            log.info("built the search index of %d memories", index.size)
        self._index, self._store, self._change = index, store, change
        return index

    def forget(self) -> None:
        self._index = None

    def unsaved(self) -> bool:
        return self._index is not None and (self._saved_change != self._change or not self.path.exists())

    def worth_saving(self) -> bool:
        if self._index is None or self._saved_change == self._change:
            return False
        lag = _CHANGES_WORTH_SAVING + self._index.size // 500
        return self._saved_change is None or self._change - self._saved_change >= lag

    def save(self) -> None:
        def write(index: Index) -> None:
            self._index = index.packed()
            self._index.save(self.path, store=self._store, recipe=_format_id(), change=self._change)
            self._saved_change = self._change

        self.write_guarded(self.path, write)

    def write_guarded(self, path: Path, write: Callable[[Index], None]) -> None:
        """Write a file made from the index, unless a memory is removed meanwhile.

        A purge in another process may have erased the files between our reading the store and our writing.
        """
        for _ in range(2):
            index = self.current()
            removals = self._removals
            write(index)
            self.current()
            if self._removals == removals:
                return
        path.unlink(missing_ok=True)

    def _load(self, store: str, change: int) -> Index | None:
        self._removals += 1
        index, saved = Index.load(self.path, self._analyse, store=store, recipe=_format_id()) or (None, 0)
        self._change = self._saved_change = saved
        if saved > change:
            # Either another process has just saved, or the store was put back to an earlier state.
            return index if self._source.revision() >= (store, saved) else None
        return index

    def _catch_up(self, index: Index) -> Index | None:
        changes = self._source.changes(self._change)
        if len(changes) > max(_MANY_CHANGES, index.size // 4):
            return None
        dead = index.dead
        for memory_id, document in changes:
            index.apply(memory_id, document)
        self._removals += index.dead - dead
        # Dead slots still count towards how common a term is.
        return index.packed() if index.dead > index.size // 16 or index.unpacked > _MAX_UNPACKED_SLOTS else index


@cache
def _format_id() -> str:
    stop_words = Path(terms.__file__).with_name("stop_words.txt").read_bytes()
    return f"{_FORMAT}-{Stemmer.version()}-{zlib.crc32(stop_words):08x}"

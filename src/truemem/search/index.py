"""The index of searchable memories, kept in step with the store and saved between starts."""

import zlib
from collections.abc import Callable, Iterable
from functools import cached_property
from hashlib import blake2b
from itertools import compress
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from truemem.files import remove_file
from truemem.log import log
from truemem.models import Document
from truemem.search.postings import Analyser, Array, Postings, with_capacity
from truemem.search.scoring import Visible
from truemem.search.snapshot import read_snapshot, write_snapshot
from truemem.store.revisions import Revisions
from truemem.text.terms import terms_version

# Raise it with any change to the saved arrays.
_FORMAT = 2
# Beyond this many changes, and a quarter of the index, building is quicker than applying them.
_MANY_CHANGES = 2000
_MAX_UNPACKED_SLOTS = 4000
# A new process applies this many changes in about a millisecond.
_CHANGES_WORTH_SAVING = 24
# A slot's audience is twice its project's number, plus one for a candidate. Global is project 1.
_NOBODY = 0
_GLOBAL = 1
_COLUMNS = {"audiences": np.int32, "sessions": np.uint32, "times": np.float64, "keys": np.int64}


class _IndexHeader(msgspec.Struct):
    store: str
    recipe: str
    change: int
    ids: list[str]
    projects: list[str]
    terms: list[str]


def text_key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode("utf-8", "replace"), digest_size=8).digest(), signed=True)


class Index:
    """Each memory has a slot. A changed or removed one leaves a dead slot until `packed` makes a new index."""

    def __init__(
        self, analyse: Analyser, postings: Postings, ids: list[str], projects: list[str], columns: dict[str, Array]
    ) -> None:
        self.analyse = analyse
        self.postings = postings
        self.ids = ids
        self.dead = 0
        self._packed_size = len(ids)
        self._projects = {project: number for number, project in enumerate(projects, _GLOBAL + 1)}
        self._columns = columns

    @classmethod
    def build(cls, documents: Iterable[Document], analyse: Analyser) -> Self:
        index = cls(analyse, Postings.build([], analyse), [], [], {})
        texts, rows = [], []
        for document in documents:
            index.ids.append(document.id)
            texts.append(document.text)
            rows.append(index._row(document))
        table = np.array(rows, list(_COLUMNS.items()))
        del rows
        columns = {name: table[name].copy() for name in _COLUMNS}
        return cls(analyse, Postings.build(texts, analyse), index.ids, list(index._projects), columns)

    @classmethod
    def load(cls, path: Path, analyse: Analyser, *, store: str, recipe: str) -> tuple[Self, int] | None:
        """A saved index and its change number, if it was made from that store and in that way."""
        header, arrays = read_snapshot(path, _IndexHeader) or (None, {})
        if header is None or (header.store, header.recipe) != (store, recipe):
            return None
        postings = Postings(header.terms, arrays["starts"], arrays["slots"], arrays["counts"], arrays["lengths"])
        columns = {name: arrays[name].copy() for name in _COLUMNS}
        return cls(analyse, postings, header.ids, header.projects, columns), header.change

    def save(self, path: Path, *, store: str, recipe: str, change: int) -> None:
        """Write a packed index."""
        postings = self.postings
        header = _IndexHeader(store, recipe, change, self.ids, list(self._projects), postings.terms)
        arrays = {name: getattr(postings, name) for name in ("starts", "slots", "counts", "lengths")}
        write_snapshot(path, header, arrays | self._columns)

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def unpacked(self) -> int:
        """The number of slots added or killed since packing."""
        return self.size - self._packed_size + self.dead

    @property
    def keys(self) -> Array:
        """A hash of each slot's text."""
        return self._columns["keys"][: self.size]

    @property
    def alive(self) -> Array:
        return np.not_equal(self._columns["audiences"][: self.size], _NOBODY)

    def apply(self, memory_id: str, document: Document | None) -> None:
        """Take in a memory's present state, which is None if it is no longer searchable."""
        slot = self._slots.get(memory_id)
        if slot is not None and (document is None or text_key(document.text) != self._columns["keys"][slot]):
            self._columns["audiences"][self._slots.pop(memory_id)] = _NOBODY
            self.dead += 1
            slot = None
        if document is None:
            return
        if slot is None:
            slot = self._slots[memory_id] = self.size
            self.ids.append(memory_id)
            self.postings.add(term for chunk in document.text.split() for term in self.analyse(chunk))
            self._columns = {name: with_capacity(column, self.size) for name, column in self._columns.items()}
        for column, value in zip(self._columns.values(), self._row(document), strict=True):
            column[slot] = value

    def packed(self) -> "Index":
        if not self.unpacked:
            return self
        alive = self.alive
        columns = {name: column[: self.size][alive] for name, column in self._columns.items()}
        ids = list(compress(self.ids, alive.tolist()))
        return Index(self.analyse, self.postings.packed(alive), ids, list(self._projects), columns)

    def visible_to(self, project: str | None, *, candidates: bool) -> Visible:
        allowed = np.zeros(2 * (_GLOBAL + 1 + len(self._projects)), bool)
        for number in (_GLOBAL, self._projects.get(project or "", _GLOBAL)):
            allowed[2 * number] = True
            allowed[2 * number + 1] = candidates
        audiences = self._columns["audiences"]
        return lambda slots: allowed.take(audiences.take(slots))

    def candidates_of(self, project: str | None) -> Array:
        """The slots of the candidates for that project, and for all."""
        audiences, own = self._columns["audiences"][: self.size], self._projects.get(project or "", _GLOBAL)
        return np.flatnonzero((audiences == 2 * _GLOBAL + 1) | (audiences == 2 * own + 1))

    def of_other_projects(self, project: str | None) -> Visible:
        """The active memories that this project does not see."""
        allowed = np.zeros(2 * (_GLOBAL + 1 + len(self._projects)), bool)
        allowed[2 * (_GLOBAL + 1) :: 2] = True
        allowed[2 * self._projects.get(project or "", _GLOBAL)] = False
        audiences = self._columns["audiences"]
        return lambda slots: allowed.take(audiences.take(slots))

    def conversations(self, slots: Array) -> Array:
        """A number for the conversation that each slot comes from, or 0."""
        return self._columns["sessions"].take(slots)

    def created_together(self, slots: Array, others: Array, *, seconds: float) -> Array:
        """Whether each pair comes from one conversation, at about the same time."""
        sessions, times = self._columns["sessions"], self._columns["times"]
        own = sessions.take(slots)
        close = np.abs(times.take(slots) - times.take(others)) <= seconds
        together: Array = (own == sessions.take(others)) & (own != 0) & close
        return together

    @cached_property
    def _slots(self) -> dict[str, int]:
        return dict(zip(self.ids, range(self.size), strict=True))

    def _row(self, document: Document) -> tuple[int, int, float, int]:
        project = _GLOBAL
        if document.project is not None:
            project = self._projects.setdefault(document.project, _GLOBAL + 1 + len(self._projects))
        session = zlib.crc32((document.session or "").encode("utf-8", "replace"))
        return 2 * project + int(document.candidate), session, document.created, text_key(document.text)


class LiveIndex:
    """An index that follows the store's changes, starting from its saved file if that is usable."""

    def __init__(self, source: Revisions, path: Path, analyse: Analyser) -> None:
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
        remove_file(path)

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


def _format_id() -> str:
    return f"{_FORMAT} {terms_version()}"

"""The searchable memories: their postings, and what ranking needs to know about each."""

import zlib
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from truemem.models import Document
from truemem.search.bm25 import Visible
from truemem.search.postings import Analyser, Array, Postings, with_capacity
from truemem.search.snapshot import read_snapshot, write_snapshot

# A slot's audience is twice its project's number, plus one for a candidate. Global is project 1.
_NOBODY = 0
_GLOBAL = 1
_COLUMNS = {"audiences": np.int32, "sessions": np.uint32, "times": np.float64, "keys": np.int64}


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
        header, arrays = read_snapshot(path) or ({}, {})
        if (header.get("store"), header.get("recipe")) != (store, recipe):
            return None
        postings = Postings(header["terms"], arrays["starts"], arrays["slots"], arrays["counts"], arrays["lengths"])
        columns = {name: arrays[name].copy() for name in _COLUMNS}
        return cls(analyse, postings, header["ids"], header["projects"], columns), header["change"]

    def save(self, path: Path, *, store: str, recipe: str, change: int) -> None:
        """Write a packed index."""
        postings = self.postings
        header = {"store": store, "recipe": recipe, "change": change}
        header |= {"ids": self.ids, "projects": list(self._projects), "terms": postings.terms}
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

    def apply(self, memory_id: str, document: Document | None) -> bool:
        """Take in a memory's present state, and say whether that changed anything."""
        slot = self._slots.get(memory_id)
        row = self._row(document) if document else None
        if slot is not None and (row is None or row[-1] != self._columns["keys"][slot]):
            self._columns["audiences"][self._slots.pop(memory_id)] = _NOBODY
            self.dead += 1
            if row is None:
                return True
            slot = None
        if document is None or row is None:
            return False
        if slot is None:
            slot = self._slots[memory_id] = self.size
            self.ids.append(memory_id)
            self.postings.add(term for chunk in document.text.split() for term in self.analyse(chunk))
            self._columns = {name: with_capacity(column, self.size) for name, column in self._columns.items()}
        changed = False
        for column, value in zip(self._columns.values(), row, strict=True):
            changed |= bool(column[slot] != value)
            column[slot] = value
        return changed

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

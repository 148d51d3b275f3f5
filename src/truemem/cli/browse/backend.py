"""The browser's way to the engine. Every call runs on one other thread, in the order in which it was made."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from truemem.engine import Engine
from truemem.errors import PausedError, StoreError
from truemem.memories.history import MemoryDetails
from truemem.models import Filters, Record, Status
from truemem.notes import Note
from truemem.text.fragments import folded, fragments

Item = Record | Note
_Result = TypeVar("_Result")
#: Rows are read this many at a time.
PAGE = 100


@dataclass(frozen=True, slots=True)
class Listing:
    """Every row's key (a memory's id or a note's file), and the rows round the one to select."""

    keys: Sequence[str]
    items: Mapping[str, Item]
    selected: int = 0


@dataclass(frozen=True, slots=True)
class NoteDetail:
    note: Note
    body: str


@dataclass(frozen=True, slots=True)
class StoreState:
    """What is looked at now and then, to notice changes made outside the browser."""

    version: int
    notes: Sequence[Note]
    warnings: Sequence[str]


class Backend:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self.engine = engine
        self.folder = folder
        self._thread = ThreadPoolExecutor(1, "browse")

    async def call(self, work: Callable[[], _Result]) -> _Result:
        """Run `work` on the other thread. A cancelled call never runs, so fast scrolling leaves no queue behind."""
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except OSError as error:
            raise StoreError(str(error)) from error

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def here(self) -> str | None:
        """The key of the project that the browser was opened in. None while memory is paused and there is no store."""
        with suppress(PausedError):
            return self.engine.project_key(self.folder)
        return None

    def projects(self) -> list[str]:
        """The projects' keys, this one first."""
        here = self.here()
        return [here, *self.engine.project_keys()] if here else []

    def memories(self, filters: Filters, key: str | None, row: int) -> Listing:
        ids = self.engine.ids(filters)
        selected = _position(ids, key, row)
        return Listing(ids, self.engine.get_many(ids[max(0, selected - PAGE) : selected + PAGE]), selected)

    def notes(self, query: str, key: str | None, row: int) -> Listing:
        """The notes that have each word: part of one will do in the name or summary, and a whole one in the body."""
        found = self.engine.notes.list()
        for word in fragments(query):
            in_body = {note.file for note in self.engine.notes.search(word)} if found else set()
            found = [note for note in found if note.file in in_body or word in folded(f"{note.name} {note.summary}")]
        notes = {note.file: note for note in sorted(found, key=lambda note: not note.pinned)}
        return Listing(list(notes), notes, _position(list(notes), key, row))

    def waiting(self, filters: Filters) -> int:
        """How many candidates the chosen projects have."""
        return len(self.engine.ids(replace(filters, query="", kind=None, statuses=(Status.CANDIDATE,))))

    def detail(self, item: Item) -> MemoryDetails | NoteDetail:
        if isinstance(item, Note):
            return NoteDetail(item, self.engine.notebook.open(item.file)[1])
        return self.engine.details(item.id, project=self.folder)

    def state(self, *, with_notes: bool) -> StoreState:
        paused = self.engine.paused(self.folder)
        notes = self.engine.notes.list() if with_notes and not self.engine.paused() else []
        return StoreState(self.engine.data_version(), notes, [*filter(None, [paused]), *self.engine.config.problems])


def _position(keys: list[str], key: str | None, row: int) -> int:
    """Where `key` now is. If it has left the list, the selection stays on its row."""
    return keys.index(key) if key is not None and key in keys else max(0, min(row, len(keys) - 1))

"""The browser's way to the engine. Every call runs on one other thread, in the order in which it was made."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.flows.catalogue import Catalogue, Curve, Filters
from truemem.flows.reports import Story
from truemem.models import Record, Status
from truemem.notes.api import Note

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
class MemoryDetail:
    story: Story
    curve: Curve | None


@dataclass(frozen=True, slots=True)
class NoteDetail:
    note: Note
    body: str


@dataclass(frozen=True, slots=True)
class Pulse:
    """What is looked at now and then, to notice changes made outside the browser."""

    version: int
    notes: Sequence[Note]
    warnings: Sequence[str]


class Backend:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self.engine = engine
        self.folder = folder
        self.catalogue = Catalogue(engine.services)
        self._thread = ThreadPoolExecutor(1, "browse")

    async def call(self, work: Callable[[], _Result]) -> _Result:
        """A call that is cancelled before its turn never runs, so fast scrolling leaves no queue behind it."""
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except OSError as error:
            raise StoreError(str(error)) from error

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def here(self) -> str | None:
        """The key of the project that the browser was opened in."""
        with self.engine.services.operation() as workspace:
            return None if workspace.is_unused else self.engine.project_key(self.folder)

    def projects(self) -> list[str]:
        """This one first."""
        return [*filter(None, [self.here()]), *self.catalogue.projects()]

    def memories(self, filters: Filters, key: str | None, row: int) -> Listing:
        ids = self.catalogue.ids(filters)
        selected = _position(ids, key, row)
        return Listing(ids, self.catalogue.page(ids[max(0, selected - PAGE) : selected + PAGE]), selected)

    def notes(self, query: str, key: str | None, row: int) -> Listing:
        notes = {note.file: note for note in self.catalogue.notes(query)}
        return Listing(list(notes), notes, _position(list(notes), key, row))

    def waiting(self, filters: Filters) -> int:
        """How many candidates the chosen projects have."""
        return len(self.catalogue.ids(replace(filters, query="", kind=None, status=Status.CANDIDATE)))

    def detail(self, item: Item) -> MemoryDetail | NoteDetail:
        if isinstance(item, Note):
            return NoteDetail(item, self.engine.notes.read(item.file).partition("\n\n")[2])
        story = self.engine.story(item.id, project=self.folder)
        return MemoryDetail(story, self.catalogue.curve(story.record))

    def pulse(self, *, with_notes: bool) -> Pulse:
        paused = self.engine.paused(self.folder)
        notes = self.engine.notes.list() if with_notes and not self.engine.paused() else []
        return Pulse(self.catalogue.version(), notes, [*filter(None, [paused]), *self.engine.config.problems])


def _position(keys: list[str], key: str | None, row: int) -> int:
    """Where `key` now is. If it has left the list, the selection stays on its row."""
    return keys.index(key) if key is not None and key in keys else max(0, min(row, len(keys) - 1))

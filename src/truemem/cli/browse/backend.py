"""The browser's way to the engine: what it reads, and the changes that keys make.

Every call runs on one other thread, in the order in which it was made.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from truemem.cli.browse.conversations import ArchiveQueries, ConversationRow
from truemem.engine import Engine
from truemem.errors import InputError, PausedError, StoreError
from truemem.memories.history import MemoryDetails
from truemem.models import Action, Author, Event, EventAction, Filters, Kind, Record, Scope, Status
from truemem.notes import Note
from truemem.text.display import limits, shortened
from truemem.text.terms import folded, fragments

Item = Record | Note | ConversationRow
_Result = TypeVar("_Result")
#: Rows are read this many at a time.
PAGE = 100
_QUOTED_CHARS = 48
_BOOKKEEPING = {EventAction.CONTESTED, EventAction.SETTLED, EventAction.OVERRIDES, EventAction.PROMOTED}


@dataclass(frozen=True, slots=True)
class Listing:
    """Every row's key (a memory's id, a note's file or a conversation's key), and the rows round the one to select."""

    keys: Sequence[str]
    items: Mapping[str, Item]
    selected: int = 0
    title: str = ""
    #: There are more than it lists.
    has_more: bool = False
    #: Why it is empty, where the filters do not explain that.
    obstacle: str = ""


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
    archive_version: int | None = None


class Backend:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self.engine = engine
        self.folder = folder
        self.archive = ArchiveQueries(engine, folder)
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
        ids = self.engine.ids(filters, project=self.folder)
        selected = _position(ids, key, row)
        return Listing(ids, self.records(ids[max(0, selected - PAGE) : selected + PAGE]), selected)

    def records(self, ids: Sequence[str]) -> dict[str, Record]:
        return self.engine.get_many(ids, project=self.folder)

    def notes(self, query: str, key: str | None, row: int) -> Listing:
        """The notes that have each word: part of one will do in the name or summary, and a whole one in the body."""
        found = self.engine.notes.list(project=self.folder)
        for word in fragments(query):
            in_body = {note.file for note in self.engine.notes.search(word, project=self.folder)} if found else set()
            found = [note for note in found if note.file in in_body or word in folded(f"{note.name} {note.summary}")]
        notes = {note.file: note for note in sorted(found, key=lambda note: not note.pinned)}
        return Listing(list(notes), notes, _position(list(notes), key, row))

    def conversations(self, filters: Filters, key: str | None, row: int) -> Listing:
        found = self.archive.search(filters)
        rows = {each.key: each for each in found.rows}
        return Listing(list(rows), rows, _position(list(rows), key, row), found.title, found.has_more, found.obstacle)

    def waiting(self, filters: Filters) -> int:
        """How many candidates the chosen projects have."""
        return len(self.engine.ids(replace(filters, query="", kind=None, statuses=(Status.CANDIDATE,))))

    def detail(self, item: Record | Note) -> MemoryDetails | NoteDetail:
        if isinstance(item, Note):
            return NoteDetail(item, self.engine.notebook_in(self.folder).open(item.file)[1])
        return self.engine.details(item.id, project=self.folder)

    def state(self, *, with_notes: bool, with_archive: bool) -> StoreState:
        paused = self.engine.paused(self.folder)
        notes = self.engine.notes.list(project=self.folder) if with_notes and not self.engine.paused() else []
        warnings = [*filter(None, [paused]), *self.engine.config.problems]
        return StoreState(self.engine.data_version(), notes, warnings, self.archive.version() if with_archive else None)


def _position(keys: list[str], key: str | None, row: int) -> int:
    """Where `key` now is. If it has left the list, the selection stays on its row."""
    return keys.index(key) if key is not None and key in keys else max(0, min(row, len(keys) - 1))


def verbs_for(item: Item | None) -> set[str]:
    """What can be done to a row."""
    if item is None or (isinstance(item, Record) and item.author is Author.TEAM):
        return set()
    if isinstance(item, ConversationRow):
        return {"remove"}
    pin = "unpin" if item.pinned else "pin"
    if isinstance(item, Note):
        return {pin, "remove"}
    by_status = {Status.ACTIVE: {pin, "forget"}, Status.CANDIDATE: {"accept", "reject"}}
    return {"edit", "limits", "scope"} | by_status.get(item.status, {"restore"})


def quoted(text: str) -> str:
    return f"“{shortened(' '.join(text.split()), _QUOTED_CHARS)}”"


class Actions:
    """Makes the changes, and keeps the way back. It blocks, so it is called through the Backend."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine, self._folder = engine, folder
        self._undoings: list[Callable[[], str]] = []
        self._undone: str | None = None

    @property
    def has_changes(self) -> bool:
        return bool(self._undoings)

    def accept(self, record: Record) -> str:
        outcome = self._undoable(self._engine.accept(record.id))
        verb = "Already remembered:" if outcome.action is Action.REINFORCED else "Accepted"
        replaced = "".join(f", which replaces {quoted(old.text)}" for old in outcome.replaced)
        return f"{verb} {quoted(outcome.memory.text)}{replaced}"

    def forget(self, record: Record) -> str:
        self._undoable(self._engine.forget(record.id))
        return f"{'Rejected' if record.status is Status.CANDIDATE else 'Forgot'} {quoted(record.text)} · u undoes it"

    def restore(self, record: Record) -> str:
        successor = self._engine.details(record.id).replaced_by
        self._undoable(self._engine.restore(record.id))
        both = successor is not None and successor.status is Status.ACTIVE
        return f"Restored {quoted(record.text)}{' · what replaced it is active too' if both else ''}"

    def edit(self, record: Record, text: str | None, kind: Kind | None) -> str:
        return f"Saved {quoted(self._undoable(self._engine.edit(record.id, text=text, kind=kind)).text)}"

    def limit(self, record: Record, paths: list[str] | None, until: str | None, commands: list[str] | None) -> str:
        changed = self._undoable(self._engine.edit(record.id, paths=paths, until=until, commands=commands))
        return f"{quoted(record.text)} now holds {', '.join(limits(changed)) or 'without limits'}"

    def switch_scope(self, record: Record, project: Path) -> str:
        """Move a global memory to `project`, or make a project's global."""
        scope = Scope.GLOBAL if record.project else Scope.PROJECT
        moved = self._undoable(self._engine.edit(record.id, scope=scope, project=project))
        place = f"{Path(moved.project).name} only" if moved.project else "all projects"
        return f"{quoted(record.text)} now applies to {place}"

    def switch_pin(self, item: Record | Note) -> str:
        if isinstance(item, Note):
            report = self._pin_note(item, not item.pinned)
            self._undoings.append(partial(self._pin_note, item, item.pinned))
            return report
        self._undoable(self._engine.pin(item.id, not item.pinned))
        return f"{'Unpinned' if item.pinned else 'Pinned'} {quoted(item.text)}"

    def remove(self, note: Note) -> str:
        def refuse() -> str:
            raise InputError(f"a note's removal cannot be undone; to list {note.file} again, write to its topic")

        self._engine.notes.remove(note.file, project=self._folder)
        self._undoings.append(refuse)
        return f"Removed {quoted(note.name)} from the index · {note.file} stays on disk"

    def remove_conversation(self, row: ConversationRow) -> str:
        def refuse() -> str:
            raise InputError("a conversation's removal cannot be undone")

        self._engine.forget_conversation(row.excerpt.session)
        self._undoings.append(refuse)
        return f"Removed the conversation {quoted(row.excerpt.text)} for good"

    def undo(self) -> str:
        """Undo the last change made here, never one that an agent has made since."""
        undoing = self._undoings.pop()
        try:
            return undoing()
        except StoreError:
            self._undoings.append(undoing)
            raise

    def take_undone(self) -> str | None:
        """The memory that has just been put back, to be selected again."""
        undone, self._undone = self._undone, None
        return undone

    def last_change(self, item: Item | None) -> Event:
        events = self._engine.history(item.id) if isinstance(item, Record) else []
        if standing := [event for event in events if not event.undone and event.action != EventAction.UNDONE]:
            return standing[-1]
        raise InputError("there is nothing to undo")

    def undo_change(self, number: int) -> str:
        events = self._engine.undo(change=number)
        shown = [event for event in events if event.action not in _BOOKKEEPING] or events
        self._undone = shown[0].memory_id
        more = f" and {len(shown) - 1:,} more" if len(shown) > 1 else ""
        return f"Undid: {shown[0].action} {quoted(shown[0].text)}{more}"

    def _pin_note(self, note: Note, pinned: bool) -> str:
        self._engine.notes.pin(note.file, pinned, project=self._folder)
        return f"{'Pinned' if pinned else 'Unpinned'} {quoted(note.name)}"

    def _undoable(self, result: _Result) -> _Result:
        """Keep the number of the change that gave `result`, for undo."""
        if self._engine.own_change:
            self._undoings.append(partial(self.undo_change, self._engine.own_change))
        return result

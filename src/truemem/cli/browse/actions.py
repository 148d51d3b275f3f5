"""The changes that keys make, each with the sentence that reports it and the way to take it back."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from truemem.cli.browse.backend import Item
from truemem.engine import Engine
from truemem.errors import InputError, StoreError
from truemem.models import Action, Event, EventAction, Kind, Record, Scope, Status
from truemem.notes import Note

_Result = TypeVar("_Result")
_QUOTED_CHARS = 48
_BOOKKEEPING = {EventAction.CONTESTED, EventAction.SETTLED, EventAction.OVERRIDES, EventAction.PROMOTED}


def verbs_for(item: Item | None) -> set[str]:
    """What can be done to a row."""
    if item is None:
        return set()
    pin = "unpin" if item.pinned else "pin"
    if isinstance(item, Note):
        return {pin, "remove"}
    by_status = {Status.ACTIVE: {pin, "forget"}, Status.CANDIDATE: {"accept", "reject"}}
    return {"edit", "scope"} | by_status.get(item.status, {"restore"})


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f"“{line if len(line) <= _QUOTED_CHARS else line[: _QUOTED_CHARS - 1] + '…'}”"


class Actions:
    """Makes the changes, and keeps the way back. It blocks, so it is called through the Backend."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._undoings: list[Callable[[], str]] = []
        self._undone: str | None = None

    @property
    def has_changes(self) -> bool:
        return bool(self._undoings)

    def accept(self, record: Record) -> str:
        outcome = self._noting(lambda: self._engine.accept(record.id))
        verb = "Already remembered:" if outcome.action is Action.REINFORCED else "Accepted"
        replaced = "".join(f", which replaces {quoted(old.text)}" for old in outcome.replaced)
        return f"{verb} {quoted(outcome.memory.text)}{replaced}"

    def forget(self, record: Record) -> str:
        self._noting(lambda: self._engine.forget(record.id))
        return f"{'Rejected' if record.status is Status.CANDIDATE else 'Forgot'} {quoted(record.text)} · u undoes it"

    def restore(self, record: Record) -> str:
        successor = self._engine.details(record.id).replaced_by
        self._noting(lambda: self._engine.restore(record.id))
        both = successor is not None and successor.status is Status.ACTIVE
        return f"Restored {quoted(record.text)}{' · what replaced it is active too' if both else ''}"

    def edit(self, record: Record, text: str | None, kind: Kind | None) -> str:
        return f"Saved {quoted(self._noting(lambda: self._engine.edit(record.id, text=text, kind=kind)).text)}"

    def switch_scope(self, record: Record, project: Path) -> str:
        """Move a global memory to `project`, or make a project's global."""
        scope = Scope.GLOBAL if record.project else Scope.PROJECT
        moved = self._noting(lambda: self._engine.edit(record.id, scope=scope, project=project))
        place = f"{Path(moved.project).name} only" if moved.project else "all projects"
        return f"{quoted(record.text)} now applies to {place}"

    def switch_pin(self, item: Item) -> str:
        if isinstance(item, Note):
            report = self._pin_note(item, not item.pinned)
            self._undoings.append(partial(self._pin_note, item, item.pinned))
            return report
        self._noting(lambda: self._engine.pin(item.id, not item.pinned))
        return f"{'Unpinned' if item.pinned else 'Pinned'} {quoted(item.text)}"

    def remove(self, note: Note) -> str:
        def refuse() -> str:
            raise InputError(f"a note's removal cannot be undone; to list {note.file} again, write to its topic")

        self._engine.notes.remove(note.file)
        self._undoings.append(refuse)
        return f"Removed {quoted(note.name)} from the index · {note.file} stays on disk"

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
        self._engine.notes.pin(note.file, pinned)
        return f"{'Pinned' if pinned else 'Unpinned'} {quoted(note.name)}"

    def _noting(self, change: Callable[[], _Result]) -> _Result:
        """Make a change, and keep its number for undo."""
        result = change()
        if self._engine.own_change:
            self._undoings.append(partial(self.undo_change, self._engine.own_change))
        return result

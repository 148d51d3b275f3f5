"""What has happened to memories: all that is known about one, and taking a change back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from truemem.errors import InputError, NotFoundError
from truemem.memories.edit import kept_alive, without_past_limit
from truemem.memories.notes import undo_replacement
from truemem.memories.operation import Operation
from truemem.memories.query import find_by_id
from truemem.memories.strength import Curve, Features, features, forgetting_curve
from truemem.models import NOTE_ID, Event, EventAction, Record, Status
from truemem.projects.files import missing_files
from truemem.store.history import replaced_note, reverted

if TYPE_CHECKING:
    from truemem.notes.notebook import Notebook

#: The user means the last thing that they saw happen, not these.
_UNNOTICED = (
    EventAction.CANDIDATE,
    EventAction.PROMOTED,
    EventAction.DECAYED,
    EventAction.EXPIRED,
    EventAction.SETTLED,
    EventAction.UNDONE,
)


class MemoryDetails(NamedTuple):
    record: Record
    features: Features
    curve: Curve | None
    events: list[Event]
    replaced: list[Record]
    replaced_by: Record | None
    overrides: list[Record]
    rivals: list[Record]
    missing_files: list[str]
    #: The rules by which it was merged or replaced, replaced others, or may conflict.
    reasons: list[str]

    @property
    def origin(self) -> Event | None:
        """The event in which it was first said. A row from True-Mem or the sqlite3 shell has none."""
        firsts = (EventAction.STORED, EventAction.CANDIDATE)
        return next((event for event in self.events if event.action in firsts), None)


def details(op: Operation, memory_id: str) -> MemoryDetails:
    records, record = op.db.records, op.current(find_by_id(op, memory_id, team_too=True))
    events, replaced = op.db.history.of(record.id), records.replaced_by(record.id)
    replacements = [e for old in replaced for e in op.db.history.of(old.id) if e.action == EventAction.SUPERSEDED]
    reasons = [event.reason for event in (*events, *replacements) if event.reason and not event.undone]
    return MemoryDetails(
        record,
        features(record, op.now),
        forgetting_curve(record, op.now, op.settings.episodic_days),
        events,
        replaced,
        records.get(record.superseded_by) if record.superseded_by else None,
        list(records.get_many(record.overrides).values()),
        list(records.get_many(record.rivals).values()),
        deleted_files(op, record),
        list(dict.fromkeys(reasons)),
    )


def deleted_files(op: Operation, record: Record) -> list[str]:
    """The files that a memory names and that no longer exist."""
    if not (record.project and record.files):
        return []
    root = op.root_of(record.project)
    return missing_files(record.files, root) if root.is_dir() else []


def undo(
    op: Operation, notebook: Callable[[], "Notebook"], *, memory_id: str | None, number: int | None
) -> list[Event]:
    """Undo change `number`, or the last change to a memory, or the last change of all. Returns the events undone.

    A memory that the user has changed or said again since then is left as it is.
    """
    db = op.db
    if number is None:
        number = _last_change(op, memory_id)
    steps = db.history.steps(number)
    if not steps:
        raise NotFoundError(f"there is no change {number}; `truemem history` lists them")
    last_event = steps[0][0]
    if last_event.undone:
        raise InputError(f"change {number} has already been undone")
    spared = db.history.touched_after(number, ignoring=_UNNOTICED)
    undone = []
    for event, previous in steps:
        if event.memory_id == NOTE_ID and previous:
            undo_replacement(op, notebook(), replaced_note(previous))
            undone.append(event)
        elif (record := db.records.get(event.memory_id)) and record.id not in spared:
            if event.action == EventAction.SUPERSEDED and record.superseded_by in spared:
                continue  # What replaced it stays, or has itself been replaced.
            _undo_event(op, event, record, previous)
            undone.append(event)
    if not undone:
        raise InputError(f"what change {number} did has been changed again since; undo the later changes first")
    db.history.mark_undone(number)
    db.fingerprints.drop_change(number)
    db.conversations.unmark_rehearsed((event.session, event.memory_id) for event in undone if event.session)
    # Undoing an undo puts the first change back in force.
    first = db.metadata.get(f"undid {number}")
    if first and last_event.action == EventAction.UNDONE:
        db.history.mark_undone(first, undone=False)
    db.metadata.set(f"undid {op.change.begin()}", number)
    return undone[::-1]


def _undo_event(op: Operation, event: Event, record: Record, previous: str | None) -> None:
    if previous is None and record.status is Status.CANDIDATE:
        op.db.records.delete(record.id)
        return
    before = record._replace(status=Status.FORGOTTEN) if previous is None else reverted(record, previous)
    if event.action == EventAction.EXPIRED:
        before = without_past_limit(op, before)
    op.change.update(record, kept_alive(op, before), EventAction.UNDONE)


def _last_change(op: Operation, memory_id: str | None) -> int:
    if memory_id:
        number = op.db.history.last_change(memory_id=find_by_id(op, memory_id).id, ignoring=(EventAction.UNDONE,))
    else:
        number = op.db.history.last_change(memory_id=None, ignoring=_UNNOTICED)
    if number is None:
        raise NotFoundError("there is nothing to undo")
    return number

"""Taking a change back. What the user has said or done to a memory since then is never lost to it."""

from truemem.errors import InputError, NotFoundError
from truemem.flows.change import Change
from truemem.flows.curation import kept_alive
from truemem.flows.lookup import find_stored
from truemem.flows.workspace import Workspace
from truemem.models import Event, EventAction, Status
from truemem.store.history import reverted

#: The user means the last thing that they saw happen, not these.
_UNNOTICED = (EventAction.CANDIDATE, EventAction.PROMOTED, EventAction.DECAYED, EventAction.SETTLED, EventAction.UNDONE)


def undo(workspace: Workspace, source: str, *, memory_id: str | None, number: int | None) -> list[Event]:
    """Undo change `number`, or the last change to a memory, or the last change of all. Returns the events undone."""
    db = workspace.db
    with workspace.transaction():
        if number is None:
            chosen = find_stored(workspace, memory_id).id if memory_id else None
            number = db.history.last_change(memory_id=chosen, ignoring=(EventAction.UNDONE,) if chosen else _UNNOTICED)
        if number is None:
            raise NotFoundError("there is nothing to undo")
        steps = db.history.steps(number)
        if not steps:
            raise NotFoundError(f"there is no change {number}; `truemem history` lists them")
        if steps[0][0].undone:
            raise InputError(f"change {number} has already been undone")
        change, undone = Change(workspace, source), []
        spared = db.history.touched_after(number, ignoring=_UNNOTICED)
        for event, previous in steps:
            record = db.records.get(event.memory_id)
            if record is None or record.id in spared:
                continue
            if previous is None and record.status is Status.CANDIDATE:
                db.records.delete(record.id)
            else:
                before = record._replace(status=Status.FORGOTTEN) if previous is None else reverted(record, previous)
                change.update(record, kept_alive(workspace, before), EventAction.UNDONE)
            undone.append(event)
        if not undone:
            raise InputError(f"what change {number} did has been changed again since; undo the later changes first")
        db.history.mark_undone(number)
        db.sightings.drop_change(number)
        db.conversations.unmark_rehearsed((event.session, event.memory_id) for event in undone if event.session)
        # Undoing an undo puts the first change back in force.
        if steps[0][0].action == EventAction.UNDONE and (first := db.facts.get(f"undid {number}")):
            db.history.mark_undone(first, undone=False)
        db.facts.set(f"undid {change.number}", number)
        return undone[::-1]

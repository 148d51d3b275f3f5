"""The one way in which memories are written, so that each change is in the history and can be undone."""

from datetime import datetime
from functools import cached_property

from truemem.flows.workspace import Workspace
from truemem.memories.strength import strength, with_rivals
from truemem.models import Event, EventAction, Record, Status


class Change:
    """Writes that are undone together. Use it inside a transaction."""

    def __init__(
        self,
        workspace: Workspace,
        source: str,
        *,
        session: str | None = None,
        at: datetime | None = None,
        number: int | None = None,
    ) -> None:
        """`at` is when it was said, if not now. `number` continues an earlier change."""
        self._db = workspace.db
        self._now = workspace.now()
        self._number = number
        self.source = source
        self.session = session
        self.at = at or self._now

    @cached_property
    def number(self) -> int:
        return self._number or self._db.facts.add("changes")

    def create(self, record: Record, action: EventAction, quote: str = "") -> Record:
        record = record._replace(strength=strength(record, self._now))
        self._db.records.insert(record)
        self._note(action, None, record, quote)
        return record

    def update(self, old: Record, new: Record, action: EventAction, quote: str = "") -> Record:
        """`old` is the record as stored."""
        new = new._replace(strength=strength(new, self._now), updated_at=max(new.updated_at, self.at))
        self._db.records.update(old, new)
        self._note(action, old, new, quote)
        return new

    def retire(self, record: Record, status: Status, *, successor: str | None = None, quote: str = "") -> Record:
        """Take a memory out of use, which settles any doubt between it and others."""
        for rival in self._db.records.rivals_of(record.id):
            others = tuple(id_ for id_ in rival.rivals if id_ != record.id)
            self.update(rival, with_rivals(rival, others), EventAction.SETTLED)
        retired = with_rivals(record, ())._replace(status=status, superseded_by=successor)
        return self.update(record, retired, EventAction(status), quote)

    def _note(self, action: EventAction, old: Record | None, new: Record, quote: str) -> None:
        event = Event(self.number, new.id, action, new.text, self.at, self.source, self.session, quote, undone=False)
        self._db.history.add(event, old, new)

"""What the engine hands to the parts for one read or write, and the one way in which memories are written."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from truemem.config import Config, Settings
from truemem.memories.strength import CANDIDATE_LIFE, as_of, strength, with_rivals
from truemem.models import Clock, Event, EventAction, Record, Status
from truemem.projects.registry import Project, Projects
from truemem.store.database import Database
from truemem.store.operations import CREATED, DELIBERATE_FIELDS
from truemem.store.records import differences
from truemem.text.times import local_day

if TYPE_CHECKING:
    from truemem.search.searcher import Searcher

#: In the history, the source of what nobody asked for.
UPKEEP = "upkeep"
#: These follow from use or from the clock, and never outrank what someone did on another machine.
_AUTOMATIC = frozenset({EventAction.PROMOTED, EventAction.DECAYED, EventAction.EXPIRED})


class Change(Struct):
    """Writes to memories that are entered in the history under one number, and are undone together."""

    _db: Database
    _now: datetime
    source: str
    #: When it was said, which is earlier than now for a message from the spool or a transcript.
    at: datetime
    session: str | None = None
    #: None until something is written, unless it continues an earlier change.
    number: int | None = None

    def begin(self) -> int:
        """Give the change its number, if it has none yet, and return that."""
        self.number = self.number or self._db.metadata.add("changes")
        return self.number

    def create(self, record: Record, action: EventAction, quote: str = "") -> Record:
        record = record._replace(strength=strength(record, self._now))
        self._db.records.insert(record)
        self._add_event(action, None, record, quote)
        return record

    def update(self, stored: Record, new: Record, action: EventAction, quote: str = "", reason: str = "") -> Record:
        updated_at = new.updated_at if action in _AUTOMATIC else max(new.updated_at, self.at)
        new = new._replace(strength=strength(new, self._now), updated_at=updated_at)
        self._db.records.update(stored, new)
        self._add_event(action, stored, new, quote, reason)
        return new

    def retire(
        self, record: Record, status: Status, *, successor: str | None = None, quote: str = "", reason: str = ""
    ) -> Record:
        """Take a memory out of use, which settles any doubt between it and others."""
        for rival in self._db.records.rivals_of(record.id):
            others = tuple(id_ for id_ in rival.rivals if id_ != record.id)
            self.update(rival, with_rivals(rival, others), EventAction.SETTLED)
        retired = with_rivals(record, ())._replace(status=status, superseded_by=successor)
        return self.update(record, retired, EventAction(status), quote, reason)

    def _add_event(self, action: EventAction, old: Record | None, new: Record, quote: str, reason: str = "") -> None:
        event = Event(self.begin(), new.id, action, new.text, self.at, self.source, self.session, quote, False, reason)
        self._db.history.add(event, old, new)
        # An import brings its own stamps.
        if action in _AUTOMATIC or action is EventAction.IMPORTED:
            return
        if fields := self._chosen_fields(old, new):
            self._db.operations.add(new.id, fields, self._now)

    def _chosen_fields(self, old: Record | None, new: Record) -> Collection[str]:
        if old and old.status is not Status.CANDIDATE:
            return DELIBERATE_FIELDS.intersection(differences(old, new))
        if new.status is Status.CANDIDATE:
            return ()
        was_confirmed_before = old and self._db.operations.stamps([new.id])
        return DELIBERATE_FIELDS if was_confirmed_before else [CREATED]


class Transaction(Protocol):
    def __call__(
        self, *, timeout: float | None = None, durable: bool = True, searches: bool = False
    ) -> AbstractContextManager[None]:
        """Hold the write lock. See `Engine._transaction`."""


class Operation(NamedTuple):
    """The open store at one moment, for one project. Only `Engine.read` makes one."""

    db: Database
    config: Config
    #: When it began. Only work that must tell its steps apart in time asks the clock again.
    now: datetime
    clock: Clock
    projects: Projects
    project: Project | None
    change: Change
    #: For work that takes several transactions. Most operations are already inside one, from `Engine.write`.
    transaction: Transaction
    #: Loading the searcher imports NumPy, which most commands can do without.
    load_searcher: Callable[[], "Searcher"]

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def searcher(self) -> "Searcher":
        return self.load_searcher()

    @property
    def project_key(self) -> str | None:
        return self.project.key if self.project else None

    @property
    def today(self) -> date:
        return local_day(self.now)

    def root_of(self, project: str) -> Path:
        """Where a project's files are: in the working copy in use if it is this project's, or else in the main one."""
        return self.project.root if self.project and self.project.key == project else Path(project)

    def current(self, record: Record, at: datetime | None = None) -> Record:
        """The record with its strength and status as of now, whether or not maintenance has written them down."""
        if record.until and record.status in {Status.ACTIVE, Status.EXPIRED}:
            record = record._replace(status=Status.EXPIRED if self.is_past(record, at) else Status.ACTIVE)
        return as_of(record, at or self.now, self.config.settings.episodic_days)

    def is_past(self, record: Record, at: datetime | None = None) -> bool:
        """Whether its last day is over."""
        return record.until is not None and record.until < local_day(at or self.now, self.now)

    def is_lapsed(self, record: Record, at: datetime | None = None) -> bool:
        """Whether it is a candidate that was not confirmed in time."""
        if record.status is not Status.CANDIDATE:
            return False
        return (at or self.now) - record.rehearsed_at >= CANDIDATE_LIFE or self.is_past(record, at)

    def new_change(
        self, source: str, *, session: str | None = None, at: datetime | None = None, number: int | None = None
    ) -> Change:
        """A change other than the operation's own, such as that of a message from a transcript."""
        return Change(self.db, self.now, source, at or self.now, session, number)

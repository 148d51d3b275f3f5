"""Taking in what another store has. `importing.py` adds the rules of an import, and `receiving.py` those of sync."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import Enum, auto
from functools import reduce

from truemem.memories import edit, query
from truemem.memories.operation import Change, Operation
from truemem.memories.similar import Similar, find_similar
from truemem.memories.strength import strength
from truemem.models import Event, EventAction, Filters, Record, Status, fingerprint
from truemem.projects.registry import project_with_key
from truemem.store.history import ELSEWHERE
from truemem.store.operations import CREATED, Purge
from truemem.store.outbox import Unsent
from truemem.sync.arrivals import Arrivals
from truemem.sync.export import without_imports
from truemem.sync.versions import IN_USE, Version, choices, merged, retired_after, version_of
from truemem.text.erasures import ERASED, Eraser
from truemem.turns import CLOCK_SLACK

_SAID = (EventAction.STORED, EventAction.REINFORCED, EventAction.CANDIDATE, EventAction.CONFIRMED)
#: A date further ahead of the clock would outrank whatever the user says until then.
_CLOCK_ERROR = timedelta(days=1)


class ImportStatus(Enum):
    """What a merge does with one memory."""

    NEW = auto()
    UPDATED = auto()
    KNOWN = auto()
    PURGED = auto()
    CANDIDATE = auto()
    FORGOTTEN = auto()
    PAUSED = auto()
    LAPSED = auto()


@dataclass(slots=True)
class ImportSummary:
    #: Its number in the history, if it changed anything.
    change: int | None = None
    counts: Counter[ImportStatus] = field(default_factory=Counter)
    #: The new memories of each project, and of None for the global ones.
    places: Counter[str | None] = field(default_factory=Counter)
    #: The texts of the memories that they replaced.
    replaced: list[str] = field(default_factory=list)
    notes: int = 0
    #: The files that hold the other version of a note that was changed on both sides.
    conflicts: list[str] = field(default_factory=list)

    def count(self, status: ImportStatus, project: str | None = None) -> None:
        self.counts[status] += 1
        if status is ImportStatus.NEW:
            self.places[project] += 1


class Merge(ABC):
    """Call `take_purges`, `take_memories`, `take_tombstones` and `purge_twins`, and `reconcile` for each of `unmet`.

    They go in that order, each inside a transaction.
    """

    def __init__(self, op: Operation, arrivals: Arrivals, source: str) -> None:
        self._op, self._db, self._arrivals, self._source = op, op.db, arrivals, source
        self.summary = ImportSummary()
        self._aliases, self._purged = op.db.operations.aliases(), op.db.operations.purges()
        #: These have already met each other in the other store.
        self._arriving = {id_ for version, _ in arrivals.memories for id_ in version.ids}
        self._erase = Eraser(())
        #: Those that another machine replaced, and that were said again here since.
        self._said_again: set[str] = set()
        self._said_at = {version.record.id: version.record.said_at for version, _ in arrivals.memories}
        self._was_empty = not op.db.records.has_any()

    @abstractmethod
    def take_memories(self, versions: Sequence[tuple[Version, Sequence[Event]]]) -> None:
        """Call `_take` for each, and count it."""

    @abstractmethod
    def _refusal(
        self, record: Record, local: Sequence[Record], events: Sequence[Event], similar: Similar
    ) -> ImportStatus | None:
        """Why a memory is left out. `local` is what this store has under its ids."""

    @abstractmethod
    def _is_taken_back(self, local: Record) -> bool:
        """Whether only the undoing of an import has changed it, which is no choice against what comes now."""

    @abstractmethod
    def _is_unmet(self, local: Record) -> bool:
        """Whether the other store cannot have compared it with what comes now."""

    @abstractmethod
    def _undone_with(self) -> int | None:
        """The number of the change whose undoing takes the arrivals back, if there is one."""

    def take_purges(self) -> None:
        for purge in self._arrivals.purges:
            local = self._db.records.get(self._present(purge.memory_id))
            if not (self._arrivals.is_partial and local and local.project is None):
                self._purge({purge.memory_id})
                self._db.operations.add_purged_texts(purge)
        self._read_purges()

    def _read_purges(self) -> None:
        self._purged, self._erase = self._db.operations.purges(), Eraser(self._db.fingerprints.erasures())

    def take_tombstones(self) -> None:
        self._db.fingerprints.add_tombstones(self._arrivals.tombstones)

    def purge_twins(self) -> None:
        """Purge what was said here too, before the user purged it elsewhere."""
        if digests := {digest for purge in self._arrivals.purges for digest in purge.fingerprints}:
            stored = query.scan(self._op, Filters((), everywhere=True))
            for record in [each for each in stored if fingerprint(each.text) in digests]:
                if self._is_purged(self._own(record)):
                    self._purge({record.id})

    def unmet(self) -> list[str]:
        """The memories of this store that have yet to be compared with those that have now come."""
        return sorted(self._said_again)

    def reconcile(self, memory_id: str) -> None:
        """Merge one of those with its repeat from another machine, or settle its conflicts."""
        record = self._db.records.get(memory_id)
        if record is None or not record.is_active or self._is_paused(record):
            return
        found = find_similar(self._op, record.text, record.project, self._op.now, record.paths).within(record.paths)
        device = self._db.metadata.get("device")

        def has_come(other: Record) -> bool:
            status = self._own(other).stamps.get("status") if other.id in self._arriving else None
            return other.id in self._arriving and not (status and status.device == device)

        if twin := next(
            (
                other
                for other in found.duplicates
                if has_come(other) and other.id != record.id and is_alike(record, other)
            ),
            None,
        ):
            self._write(merged(self._own(twin), self._own(record)), [twin, record], ())
        else:
            conflicts, rivals = list(filter(has_come, found.conflicts)), list(filter(has_come, found.rivals))
            self._resolve(memory_id, Similar(conflicts=conflicts, rivals=rivals))

    def _take(self, theirs: Version, events: Sequence[Event], similar: Similar) -> ImportStatus:
        record = self._not_ahead(theirs.record)
        theirs = theirs._replace(record=self._relinked(record))
        local = self._local(theirs)
        if not theirs.ids.isdisjoint(self._purged) or (not local and self._is_purged(theirs)):
            self._purge(theirs.ids)
            # The remote must be cleared of it once more.
            self._db.outbox.add(Unsent.MEMORY, record.id)
            return ImportStatus.FORGOTTEN
        if refusal := self._refusal(record, local, events, similar):
            return refusal
        is_taken_back = len(local) == 1 and self._is_taken_back(local[0])
        local = local or self._twins(theirs, similar)
        ours = [] if is_taken_back else [*map(self._own, local)]
        result = reduce(merged, [*ours, theirs])
        if is_taken_back:
            result = result._replace(record=result.record._replace(id=local[0].id), aliases=theirs.ids - {local[0].id})
        self._write(result, local, events, theirs)
        if result.record.is_active and not self._was_replaced_since(theirs.record, result.record):
            self._said_again.add(result.record.id)
        if not local or (is_taken_back and local[0].status is Status.FORGOTTEN):
            return ImportStatus.NEW
        if not ours or choices(result.record) != choices(ours[0].record):
            return ImportStatus.UPDATED
        is_kept_out = result.record.status is Status.FORGOTTEN and record.status is not Status.FORGOTTEN
        return ImportStatus.FORGOTTEN if is_kept_out else ImportStatus.KNOWN

    def _not_ahead(self, record: Record) -> Record:
        return record._replace(said_at=min(record.said_at, self._op.now + _CLOCK_ERROR))

    def _local(self, theirs: Version) -> list[Record]:
        """What this store has under any of its ids."""
        ids = sorted({self._present(id_) for id_ in theirs.ids})
        return list(filter(None, map(self._db.records.get, ids)))

    def _is_paused(self, record: Record) -> bool:
        return bool(self._op.projects.paused_by(project_with_key(record.project)))

    def _twins(self, theirs: Version, similar: Similar) -> list[Record]:
        """The memory that was made here of the same statement, if there is one."""
        record = theirs.record
        same = [] if self._was_empty else self._db.records.same_text(record.text, record.project)
        for other in (*same, *similar.duplicates):
            if other.id in self._arriving or not is_alike(record, other) or self._is_taken_back(other):
                continue
            ours = self._own(other)
            is_in_use = other.status in IN_USE, record.status in IN_USE
            # Having said it on two machines, the user has since retired it on one.
            is_retired_since = any(is_in_use) and (retired_after(ours, theirs) or retired_after(theirs, ours))
            is_linked = other.superseded_by in theirs.ids or record.superseded_by == other.id
            is_retired_since &= self._was_replaced_since(other, record) and self._was_replaced_since(record, other)
            if all(is_in_use) or (is_retired_since and self._is_unmet(other) and not is_linked):
                return [other]
        return []

    def _was_replaced_since(self, retired: Record, other: Record) -> bool:
        """False only if what replaced a memory was said before another was."""
        successor = self._db.records.get(retired.superseded_by or "") if retired.status is Status.SUPERSEDED else None
        said_at = successor.said_at if successor else self._said_at.get(retired.superseded_by or "")
        return retired.status is not Status.SUPERSEDED or said_at is None or said_at >= other.said_at

    def _write(
        self, result: Version, local: Sequence[Record], events: Sequence[Event], theirs: Version | None = None
    ) -> bool:
        """Put the result in the place of the local memories. Returns whether it is no more than what came."""
        db, record = self._db, result.record
        for each in local:
            if each.id != record.id:
                db.records.move(each.id, record.id)
        stored = db.records.get(record.id) if local else None
        has_own_events = self._add_events(record, events, is_known=bool(local))
        self._put(stored, record._replace(strength=stored.strength if stored else strength(record, self._op.now)))
        db.operations.put(record.id, {} if record.status is Status.CANDIDATE else result.stamps, is_new=not local)
        if new_aliases := [alias for alias in result.aliases if self._aliases.get(alias) != record.id]:
            db.operations.add_aliases(record.id, new_aliases)
            for alias in new_aliases:
                db.records.move(alias, record.id)
            self._aliases |= dict.fromkeys(new_aliases, record.id)
            db.outbox.add(Unsent.MEMORY, record.id)
        return theirs is not None and not has_own_events and (not local or _agree(result, theirs))

    def _put(self, stored: Record | None, record: Record) -> None:
        """Write the row, with no event of its own."""
        if stored is None:
            self._db.records.insert(record)
        elif stored != record:
            self._db.records.update(stored, record._replace(strength=strength(record, self._op.now)))

    def _add_events(self, record: Record, events: Sequence[Event], *, is_known: bool) -> bool:
        """Add those that are new here. Returns whether there are others here too."""
        ours = list(without_imports(self._db.history.of(record.id))) if is_known else []
        self._share_erasures(ours, events)
        known = Counter(map(_identity, ours))
        for event in events:
            known[_identity(event)] -= 1
            if known[_identity(event)] >= 0:
                continue
            quote = self._erase(event.quote) if self._erase(record.text) == record.text else event.quote
            if quote != event.quote:
                self._db.outbox.add(Unsent.SCRUBBED, record.id)
            self._db.history.add(replace(event, change=ELSEWHERE, memory_id=record.id, quote=quote), None, record)
            if event.session and event.action in _SAID and not event.undone:
                # The transcripts may have come along to this machine, and a backfill need not take this in again.
                until, number = event.at + CLOCK_SLACK, self._undone_with()
                self._db.fingerprints.mark_seen(event.session, event.text, until, change=number, lasting=True)
        return bool(+known)

    def _share_erasures(self, ours: Sequence[Event], theirs: Sequence[Event]) -> None:
        """What a purge has taken out of an event on either machine goes from both."""
        by_identity = {_identity(event): event for event in theirs}
        for own in ours:
            other = by_identity.get(_identity(own), own)
            text, quote = (
                max(pair, key=lambda each: ERASED in each)
                for pair in ((own.text, other.text), (own.quote, other.quote))
            )
            if (text, quote) != (own.text, own.quote):
                self._db.history.blank(own, text, quote)
            if ERASED in text + quote and ERASED not in other.text + other.quote:
                self._db.outbox.add(Unsent.SCRUBBED, own.memory_id)

    def _resolve(self, memory_id: str, similar: Similar) -> None:
        record = self._db.records.get(self._present(memory_id)) if similar.conflicts or similar.rivals else None
        if record is None:
            return

        def still_open(others: list[Record]) -> list[Record]:
            stored = self._db.records.get_many(self._present(other.id) for other in others).values()
            linked = {*record.rivals, *record.overrides}
            return [
                o for o in stored if o.is_active and o.id not in linked and record.id not in (*o.rivals, *o.overrides)
            ]

        from truemem.memories.save import resolve_imported

        op = self._op._replace(project=project_with_key(record.project), change=self._change())
        remaining = Similar(conflicts=still_open(similar.conflicts), rivals=still_open(similar.rivals))
        self.summary.replaced += [old.text for old in resolve_imported(op, record, remaining)]

    def _purge(self, ids: Collection[str]) -> None:
        op = self._op._replace(change=self._op.new_change(self._source, number=self.summary.change))
        for record in self._db.records.get_many({self._present(id_) for id_ in ids}).values():
            if self._db.records.get(record.id):  # It may have gone as a copy of the one before.
                edit.destroy(op, record)
                self.summary.count(ImportStatus.PURGED)
        self._db.operations.mark_purged([id_ for id_ in ids if id_ not in self._purged], op.now)
        self._purged = {id_: Purge(id_) for id_ in ids} | self._purged

    def _is_purged(self, version: Version) -> bool:
        """Whether the user has since purged the same statement, which they had made on another machine too."""
        record = version.record
        if not (self._purged and self._db.fingerprints.has_tombstone(record.text, record.project, only_there=True)):
            return False
        digest, created = fingerprint(record.text), version.stamps[CREATED].clock
        return any(digest in purge.fingerprints and purge.clock > created for purge in self._purged.values())

    def _own(self, record: Record) -> Version:
        stamps = self._db.operations.stamps([record.id])[record.id]
        aliases = self._db.operations.aliases_of(record.id) if self._aliases else []
        return version_of(record, stamps, aliases, () if stamps else self._db.history.of(record.id))

    def _present(self, memory_id: str) -> str:
        return self._aliases.get(memory_id, memory_id)

    def _relinked(self, record: Record) -> Record:
        return record._replace(
            superseded_by=record.superseded_by and self._present(record.superseded_by),
            rivals=tuple(map(self._present, record.rivals)),
            overrides=tuple(map(self._present, record.overrides)),
        )

    def _change(self, record: Record | None = None) -> Change:
        """The merge's one change, dated now or when `record` was last changed."""
        at = record.updated_at if record else None
        change = self._op.new_change(self._source, at=at, number=self.summary.change)
        self.summary.change = change.begin()
        return change


def _agree(first: Version, second: Version) -> bool:
    return (choices(first.record), first.stamps, first.ids) == (choices(second.record), second.stamps, second.ids)


def is_alike(first: Record, second: Record) -> bool:
    """Whether two memories that say the same also hold in the same place and time."""
    limits = [(each.project, each.paths, each.until) for each in (first, second)]
    return limits[0] == limits[1] and Status.CANDIDATE not in (first.status, second.status)


def _identity(event: Event) -> tuple[object, ...]:
    return event.action, event.at, event.source, event.session

"""Importing another store's memories with their ids, features and history."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from truemem.errors import InputError
from truemem.memories.edit import add_tombstones
from truemem.memories.observe import CLOCK_SLACK, was_forgotten
from truemem.memories.operation import Change, Operation
from truemem.memories.save import Similar, find_similar, resolve_imported
from truemem.memories.strength import is_lapsed
from truemem.models import MAX_MEMORY_CHARS, Event, EventAction, Record, Status
from truemem.projects import project_with_key
from truemem.store.dump import Dump, foreign_dump
from truemem.store.history import ELSEWHERE
from truemem.sync.export import ends_in_undone_import, portable
from truemem.sync.json_lines import read_export

_SAID = (EventAction.STORED, EventAction.REINFORCED, EventAction.CANDIDATE, EventAction.CONFIRMED)
#: Use on either machine adds to these, and nothing takes from them.
_GROWING = ("frequency", "times_said", "times_recalled", "rehearsed_at", "said_at")


class ImportStatus(Enum):
    """What an import does with one memory."""

    NEW = auto()
    UPDATED = auto()
    KNOWN = auto()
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

    def count(self, status: ImportStatus, project: str | None = None) -> None:
        self.counts[status] += 1
        if status is ImportStatus.NEW:
            self.places[project] += 1


def read_dump(path: Path, *, is_database: bool) -> Dump:
    """Read and check another store's database or export."""
    dump = foreign_dump(path) if is_database else read_export(path)
    for record in dump.records:
        if len(record.text) > MAX_MEMORY_CHARS:
            raise InputError(f"{path}: memory {record.id} is over the limit of {MAX_MEMORY_CHARS:,} characters")
    return portable(dump)


def import_dump(op: Operation, dump: Dump, source: str) -> ImportSummary:
    origins = {name: dump.origins[name] for name in dump.projects()}
    op.projects.register_existing(origin.path for origin in origins.values())
    with op.transaction(searches=True):
        return _Merge(op, dump, source).run(op.projects.attach(origins))


class _Merge:
    """One import. It decides on every memory before it writes any, since they have already met each other."""

    def __init__(self, op: Operation, dump: Dump, source: str) -> None:
        self._op, self._db, self._dump, self._source = op, op.db, dump, source
        self._ids = {record.id for record in dump.records}
        self._summary = ImportSummary()
        self._was_empty = not op.db.records.count()
        #: For a memory that is here under another id, that id.
        self._local_ids: dict[str, str] = {}
        #: For a new memory, those here that it conflicts with, or may.
        self._similar: dict[str, Similar] = {}

    def run(self, project_keys: dict[str, str]) -> ImportSummary:
        keys = dict[str | None, str | None]([(None, None), *project_keys.items()])
        records = [r._replace(project=keys[r.project], origin=keys[r.origin]) for r in self._dump.records]
        decided = [(record, self._decide(record)) for record in records]
        for record, status in decided:
            self._summary.count(status, record.project)
            if status in (ImportStatus.NEW, ImportStatus.UPDATED):
                self._write(self._relinked(record), status)
        for memory_id, similar in self._similar.items():
            self._resolve(memory_id, similar)
        self._db.fingerprints.add_tombstones((digest, keys[project]) for digest, project in self._dump.tombstones)
        return self._summary

    def _decide(self, record: Record) -> ImportStatus:
        if record.project and self._db.pauses.is_paused(record.project):
            return ImportStatus.PAUSED
        local = self._db.records.get(record.id)
        if local is not None:
            return self._decide_known(record, local)
        wordings = {record.text, *(event.text for event in self._dump.events[record.id])}
        if any(was_forgotten(self._op, text, record.project) for text in wordings):
            return ImportStatus.FORGOTTEN
        return ImportStatus.LAPSED if is_lapsed(record, self._op.now) else self._decide_by_text(record)

    def _decide_known(self, record: Record, local: Record) -> ImportStatus:
        if ends_in_undone_import(self._db.history.of(local.id)):
            return self._decide_by_text(record) if local.status is Status.FORGOTTEN else ImportStatus.UPDATED
        if local.status is Status.FORGOTTEN:
            return ImportStatus.KNOWN if record.status is Status.FORGOTTEN else ImportStatus.FORGOTTEN
        # Decay follows from the clock, and is no news.
        is_news = record.updated_at > local.updated_at and record.status is not Status.DECAYED
        return ImportStatus.UPDATED if is_news and not is_lapsed(record, self._op.now) else ImportStatus.KNOWN

    def _decide_by_text(self, record: Record) -> ImportStatus:
        if self._was_empty:
            return ImportStatus.NEW
        if record.is_active:
            similar = find_similar(self._op, record.text, record.project, self._op.now)
            replaced = [r for r in similar.retired if r.status is Status.SUPERSEDED and r.updated_at >= record.said_at]
            same = [*(other for other in similar.duplicates if other.is_active), *replaced]
        else:
            similar = Similar()
            same = [r for r in self._db.records.same_text(record.text, record.project) if r.project == record.project]
        for other in same:
            if other.id not in self._ids:
                self._local_ids[record.id] = other.id
                return ImportStatus.KNOWN
        if similar.conflicts or similar.rivals:
            self._similar[record.id] = similar
        return ImportStatus.NEW

    def _relinked(self, record: Record) -> Record:
        local_ids = self._local_ids
        return record._replace(
            superseded_by=local_ids.get(record.superseded_by or "", record.superseded_by),
            rivals=tuple(local_ids.get(id_, id_) for id_ in record.rivals),
            overrides=tuple(local_ids.get(id_, id_) for id_ in record.overrides),
            # A date ahead of the clock would outrank whatever the user says until then.
            said_at=min(record.said_at, self._op.now),
        )

    def _change(self, record: Record | None = None) -> Change:
        """The import's one change, dated now or when `record` was last changed."""
        at = record.updated_at if record else None
        change = self._op.new_change(self._source, at=at, number=self._summary.change)
        self._summary.change = change.begin()
        return change

    def _write(self, record: Record, status: ImportStatus) -> None:
        local = self._db.records.get(record.id)
        known = {_identity(event) for event in self._db.history.of(record.id)} if local else set()
        for event in self._dump.events[record.id]:
            if _identity(event) not in known:
                self._db.history.add(replace(event, change=ELSEWHERE), None, record)
            if event.session and event.action in _SAID and not event.undone:
                # The transcripts may have come along to this machine, and a backfill need not take this in again.
                until, number = event.at + CLOCK_SLACK, self._change().number
                self._db.fingerprints.mark_seen(event.session, event.text, until, change=number, lasting=True)
        if local is None:
            self._change().create(record, EventAction.IMPORTED)
            return
        if status is ImportStatus.UPDATED:
            record = record._replace(**{name: max(getattr(record, name), getattr(local, name)) for name in _GROWING})
            if record.project and local.project:
                record = record._replace(project=local.project)
        self._change(record).update(local, record, EventAction.IMPORTED)
        if record.status is Status.FORGOTTEN:
            add_tombstones(self._op, record)

    def _resolve(self, memory_id: str, similar: Similar) -> None:
        def still_active(others: list[Record]) -> list[Record]:
            stored = self._db.records.get_many(other.id for other in others if other.id not in self._ids)
            return [other for other in stored.values() if other.is_active]

        record = self._db.records.get_many([memory_id])[memory_id]
        op = self._op._replace(project=project_with_key(record.project), change=self._change())
        remaining = Similar(conflicts=still_active(similar.conflicts), rivals=still_active(similar.rivals))
        self._summary.replaced += [old.text for old in resolve_imported(op, record, remaining)]


def _identity(event: Event) -> tuple[object, ...]:
    return event.action, event.at, event.source, event.session

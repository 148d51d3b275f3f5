"""Importing another store's memories with their ids, features and history."""

from dataclasses import replace
from pathlib import Path

from truemem.errors import InputError
from truemem.flows.change import Change
from truemem.flows.curation import bury
from truemem.flows.intake import Intake
from truemem.flows.neighbourhood import Neighbourhood, survey
from truemem.flows.projects import Project
from truemem.flows.services import Services
from truemem.flows.transfer.attaching import attach, look_at_folders
from truemem.flows.transfer.exporting import ends_in_undone_import, portable
from truemem.flows.transfer.summary import Fate, Summary
from truemem.memories.strength import expired
from truemem.models import MAX_MEMORY_CHARS, Event, EventAction, Record, Status
from truemem.store.archive import Archive
from truemem.store.history import ELSEWHERE

_SAYINGS = (EventAction.STORED, EventAction.REINFORCED, EventAction.CANDIDATE, EventAction.CONFIRMED)
#: Use on either machine adds to these, and nothing takes from them.
_GROWING = ("frequency", "times_said", "times_recalled", "rehearsed_at", "said_at")


def import_archive(services: Services, archive: Archive, path: Path, source: str) -> Summary:
    for record in archive.records:
        if len(record.text) > MAX_MEMORY_CHARS:
            raise InputError(f"{path}: memory {record.id} is over the limit of {MAX_MEMORY_CHARS:,} characters")
    archive = portable(archive)
    with services.operation() as workspace:
        services.require_active(None)
        origins = {name: archive.origins[name] for name in archive.projects()}
        look_at_folders(services.projects, origins)
        workspace.searcher.refresh()
        with workspace.transaction():
            keys = attach(services.projects, workspace.db.checkouts, origins)
            return _Merge(services, archive, keys, source).run()


class _Merge:
    """Every fate is decided before anything is written, since the archive's memories have already met each other."""

    def __init__(self, services: Services, archive: Archive, keys: dict[str, str], source: str) -> None:
        self._listener, self._workspace, self._db = services.listener, services.workspace, services.workspace.db
        self._archive, self._keys, self._source = archive, keys, source
        self._ids = {record.id for record in archive.records}
        self._now = self._workspace.now()
        self._summary = Summary()
        self._was_empty = not self._db.records.count()
        #: For a memory that is here under another id, that id.
        self._twins: dict[str, str] = {}
        self._around: dict[str, Neighbourhood] = {}

    def run(self) -> Summary:
        keys = dict[str | None, str | None]([(None, None), *self._keys.items()])
        records = [r._replace(project=keys[r.project], origin=keys[r.origin]) for r in self._archive.records]
        fates = [(record, self._fate(record)) for record in records]
        for record, fate in fates:
            self._summary.count(fate, record.project)
            if fate in (Fate.NEW, Fate.UPDATED):
                self._write(self._relinked(record), fate)
        for memory_id, around in self._around.items():
            self._settle(memory_id, around)
        self._db.sightings.add_tombstones((digest, keys[project]) for digest, project in self._archive.tombstones)
        return self._summary

    def _fate(self, record: Record) -> Fate:
        if record.project and self._db.pauses.is_paused(record.project):
            return Fate.PAUSED
        local = self._db.records.get(record.id)
        if local is not None and ends_in_undone_import(self._db.history.of(local.id)):
            return self._fate_among_others(record) if local.status is Status.FORGOTTEN else Fate.UPDATED
        if local is not None:
            if local.status is Status.FORGOTTEN:
                return Fate.KNOWN if record.status is Status.FORGOTTEN else Fate.FORGOTTEN
            # Decay follows from the clock, and is no news.
            is_news = record.updated_at > local.updated_at and record.status is not Status.DECAYED
            return Fate.UPDATED if is_news and not expired(record, self._now) else Fate.KNOWN
        wordings = {record.text, *(event.text for event in self._archive.events[record.id])}
        if any(self._listener.was_forgotten(text, record.project) for text in wordings):
            return Fate.FORGOTTEN
        return Fate.LAPSED if expired(record, self._now) else self._fate_among_others(record)

    def _fate_among_others(self, record: Record) -> Fate:
        if self._was_empty:
            return Fate.NEW
        if record.status is Status.ACTIVE:
            around = survey(self._workspace, record.text, record.project, self._now)
            replaced = [r for r in around.retired if r.status is Status.SUPERSEDED and r.updated_at >= record.said_at]
            same = [*(twin for twin in around.twins if twin.status is Status.ACTIVE), *replaced]
        else:
            around = Neighbourhood()
            same = [r for r in self._db.records.same_text(record.text, record.project) if r.project == record.project]
        if twin := next((other for other in same if other.id not in self._ids), None):
            self._twins[record.id] = twin.id
            return Fate.KNOWN
        if around.conflicts or around.doubts:
            self._around[record.id] = around
        return Fate.NEW

    def _relinked(self, record: Record) -> Record:
        twins = self._twins
        return record._replace(
            superseded_by=twins.get(record.superseded_by or "", record.superseded_by),
            rivals=tuple(twins.get(id_, id_) for id_ in record.rivals),
            overrides=tuple(twins.get(id_, id_) for id_ in record.overrides),
            # A date ahead of the clock would outrank whatever the user says until then.
            said_at=min(record.said_at, self._now),
        )

    def _change(self, record: Record | None = None) -> Change:
        at = record.updated_at if record else None
        change = Change(self._workspace, self._source, at=at, number=self._summary.change)
        self._summary.change = change.number
        return change

    def _write(self, record: Record, fate: Fate) -> None:
        local = self._db.records.get(record.id)
        had = {_identity(event) for event in self._db.history.of(record.id)} if local else set()
        for event in self._archive.events[record.id]:
            if _identity(event) not in had:
                self._db.history.add(replace(event, change=ELSEWHERE), None, record)
            if event.session and event.action in _SAYINGS and not event.undone:
                # The transcripts may have come along to this machine.
                number = self._change().number
                self._listener.note_heard(event.session, event.text, event.at, number)
        if local is None:
            self._change().create(record, EventAction.IMPORTED)
            return
        if fate is Fate.UPDATED:
            record = record._replace(**{name: max(getattr(record, name), getattr(local, name)) for name in _GROWING})
            record = record._replace(project=record.project and (local.project or record.project))
        self._change(record).update(local, record, EventAction.IMPORTED)
        if record.status is Status.FORGOTTEN:
            bury(self._workspace, record)

    def _settle(self, memory_id: str, around: Neighbourhood) -> None:
        def still_open(others: list[Record]) -> list[Record]:
            current = self._db.records.get_many(other.id for other in others if other.id not in self._ids)
            return [other for other in current.values() if other.status is Status.ACTIVE]

        record = self._db.records.get_many([memory_id])[memory_id]
        project = Project(record.project, Path(record.project)) if record.project else None
        rivals = Neighbourhood(conflicts=still_open(around.conflicts), doubts=still_open(around.doubts))
        replaced = Intake(self._workspace, self._change(), project, late=True).admit(record, rivals)
        self._summary.replaced += [old.text for old in replaced]


def _identity(event: Event) -> tuple[object, ...]:
    return event.action, event.at, event.source, event.session

"""Importing an export or another database, with ids, features, history and notes."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from truemem.errors import InputError
from truemem.memories import edit
from truemem.memories.operation import Operation
from truemem.memories.similar import Similar, find_similar
from truemem.models import MAX_MEMORY_CHARS, Event, EventAction, Record, Status
from truemem.notes.notebook import Notebook
from truemem.store.dump import Dump, foreign_dump
from truemem.sync.arrivals import Arrivals
from truemem.sync.export import ends_in_undone_import, portable
from truemem.sync.json_lines import read_export
from truemem.sync.merge import ImportStatus, ImportSummary, Merge, is_alike
from truemem.sync.notes import NoteVersions
from truemem.sync.versions import Version, choices


def read_dump(path: Path, *, is_database: bool) -> Dump:
    """Read and check another store's database or export."""
    dump = foreign_dump(path) if is_database else read_export(path)
    for record in dump.records:
        if len(record.text) > MAX_MEMORY_CHARS:
            raise InputError(f"{path}: memory {record.id} is over the limit of {MAX_MEMORY_CHARS:,} characters")
    return portable(dump)


def import_dump(op: Operation, notebook: Notebook, dump: Dump, source: str) -> ImportSummary:
    origins, arrivals = {name: dump.origins[name] for name in dump.projects()}, Arrivals()
    op.projects.register_existing(origin.path for origin in origins.values())
    with op.transaction(searches=True):
        arrivals.add(dump, op.projects.attach(origins))
        merge = ImportMerge(op, arrivals, source)
        merge.take_purges()
        merge.take_memories(arrivals.memories)
        merge.take_tombstones()
        merge.purge_twins()
        for memory_id in merge.unmet():
            merge.reconcile(memory_id)
    finish_purges(op)
    NoteVersions(op, notebook).take(arrivals.notes, merge.summary)
    return merge.summary


def finish_purges(op: Operation) -> None:
    """Clear the backups and the archive of what a merge has purged."""
    if edit.is_purging(op):
        from truemem.archive.upkeep import purge_archive

        edit.finish_purge(op, op.db.timeout)
        purge_archive(op)


class ImportMerge(Merge):
    """An import is one change, which can be undone. It leaves out what this store has forgotten or already says."""

    def take_memories(self, versions: Sequence[tuple[Version, Sequence[Event]]]) -> None:
        # Before any is written, or they would find each other.
        similar = {each.record.id: self._similar_here(each) for each, _ in versions}
        for version, events in versions:
            status = self._take(version, events, similar.get(version.record.id, Similar()))
            self.summary.count(status, version.record.project)
            if status is not ImportStatus.NEW:
                similar.pop(version.record.id, None)
        for memory_id, others in similar.items():
            self._resolve(memory_id, others)

    def _similar_here(self, theirs: Version) -> Similar:
        record = theirs.record
        if self._was_empty or not record.is_active or self._db.records.get(self._present(record.id)):
            return Similar()
        found = find_similar(self._op, record.text, record.project, self._op.now, record.paths).within(record.paths)
        groups = (found.duplicates, found.conflicts, found.rivals)
        duplicates, conflicts, rivals = (list(filter(self._is_unmet, group)) for group in groups)
        return Similar(duplicates, conflicts, rivals)

    def _take(self, theirs: Version, events: Sequence[Event], similar: Similar) -> ImportStatus:
        if self._arrivals.is_partial:
            local = self._local(theirs)
            if any(each.project is None for each in (theirs.record, *local)):
                return self._propose(self._not_ahead(theirs.record), local)
        return super()._take(theirs, events, similar)

    def _propose(self, record: Record, local: Sequence[Record]) -> ImportStatus:
        """A project's export may be a team-mate's, so its global memories wait for review and change none of ours."""
        if record.project or not record.is_active or local:
            return ImportStatus.KNOWN
        if edit.was_forgotten(self._op, record.text, None):
            return ImportStatus.FORGOTTEN
        if any(each.project is None for each in find_similar(self._op, record.text, None, self._op.now).duplicates):
            return ImportStatus.KNOWN
        candidate = record._replace(status=Status.CANDIDATE, proposed=True, pinned=False, rehearsed_at=self._op.now)
        # With an id of its own, since what its author later does to theirs is no concern of this store's.
        candidate = candidate._replace(id=str(uuid.uuid4()), rivals=(), overrides=(), session=None, origin=None)
        self._change().create(candidate, EventAction.CANDIDATE)
        return ImportStatus.CANDIDATE

    def _refusal(
        self, record: Record, local: Sequence[Record], events: Sequence[Event], similar: Similar
    ) -> ImportStatus | None:
        if self._is_paused(record):
            return ImportStatus.PAUSED
        if local:
            return None
        if self._was_empty:
            return ImportStatus.LAPSED if self._op.is_lapsed(record) else None
        if any(edit.was_forgotten(self._op, text, record.project) for text in {record.text, *(e.text for e in events)}):
            return ImportStatus.FORGOTTEN
        if self._op.is_lapsed(record):
            return ImportStatus.LAPSED
        same = [other for other in similar.duplicates if other.is_active]
        if record.status is Status.CANDIDATE:
            same = [each for each in self._db.records.same_text(record.text, record.project) if self._is_unmet(each)]
        return ImportStatus.KNOWN if same and not any(is_alike(record, other) for other in same) else None

    def _is_taken_back(self, local: Record) -> bool:
        return ends_in_undone_import(self._db.history.of(local.id))

    def _is_unmet(self, local: Record) -> bool:
        return local.id not in self._arriving

    def _undone_with(self) -> int | None:
        return self._change().number

    def _put(self, stored: Record | None, record: Record) -> None:
        if stored is None:
            self._change().create(record, EventAction.IMPORTED)
        elif choices(stored) != choices(record) or self._is_taken_back(stored):
            self._change(record).update(stored, record, EventAction.IMPORTED)
        else:
            super()._put(stored, record)

"""Bringing a lost store's memories back from its backup, beside those that were said since."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from truemem.errors import StoreError
from truemem.memories import edit, query
from truemem.memories.operation import Operation
from truemem.memories.save import resolve_imported
from truemem.memories.similar import Similar, find_similar
from truemem.models import EventAction, Filters, Record, Status
from truemem.projects.registry import project_with_key
from truemem.store.backups import UNFINISHED
from truemem.store.connection import Connection
from truemem.store.loss import foreign_backups, take_in
from truemem.store.repair import copy_sound_backup


class Restored(NamedTuple):
    backup: Path
    memories: int


def restore_lost(op: Operation) -> Iterator[Restored]:
    """Restore each lost store, the latest first. The store stays in place, so running agents need not stop."""
    db = op.db
    while lost := foreign_backups(db.connection).lost:
        folder = lost[0].parent
        with tempfile.TemporaryDirectory(dir=folder, suffix=UNFINISHED) as scratch:
            path = Path(scratch, "copy", db.path.name)
            backup = copy_sound_backup(lost, path, op.now)
            if backup is None:
                advice = f"`truemem import {lost[-1]}` may read part of it; then move it out of {folder}"
                raise StoreError(f"no backup of the lost store is sound. {advice}")
            with closing(Connection(path, timeout=0)) as copy, op.transaction(searches=True):
                since = list(query.scan(op, Filters((), everywhere=True)))
                ids = take_in(db.connection, copy, backup)
                for record in sorted(since, key=lambda record: record.said_at):
                    _reconcile(op, record.id, ids)
        yield Restored(backup, len(ids))


def _reconcile(op: Operation, memory_id: str, restored: set[str]) -> None:
    """Let a memory that was said since the loss meet the restored ones, as it would have when it was said."""
    record = op.db.records.get(memory_id)
    if record is None or not (record.is_active or record.status is Status.FORGOTTEN):
        return
    op = op._replace(project=project_with_key(record.project))
    found = find_similar(op, record.text, record.project, op.now, record.paths).within(record.paths)
    repeats, conflicts, rivals = (
        [old for old in group if old.id in restored and old.is_active]
        for group in (found.duplicates, found.conflicts, found.rivals)
    )
    twin = next((old for old in repeats if _limits(old) == _limits(record)), None)
    if record.is_active:
        record = _join(op, record, twin) if twin else record
        resolve_imported(op, record, Similar(conflicts=conflicts, rivals=rivals))
    elif twin and not op.db.history.was_taken_back(record):
        edit.forget(op, twin.id)


def _join(op: Operation, new: Record, old: Record) -> Record:
    """Let a restored memory, which has the longer history, stand for its repeat."""
    op.change.retire(new, Status.SUPERSEDED, successor=old.id)
    joined = old._replace(pinned=old.pinned or new.pinned, said_at=max(old.said_at, new.said_at))
    joined = joined._replace(
        rehearsed_at=max(old.rehearsed_at, new.rehearsed_at), commands=new.commands or old.commands
    )
    return op.change.update(old, joined, EventAction.REINFORCED)


def _limits(record: Record) -> tuple[object, ...]:
    return record.project, record.paths, record.until

"""Destroying a memory's text everywhere that truemem keeps it."""

import json
import shutil

from truemem import paths
from truemem.memories.edit import add_tombstones
from truemem.memories.operation import Operation
from truemem.memories.query import find_by_id
from truemem.models import Record, Status
from truemem.store.erasure import erase, erase_from_backups, erase_from_unused, scrub

#: The ids whose purge has begun. It is written with the deletion, so maintenance finishes what a crash interrupts.
_PENDING = "pending_purge"


def purge(op: Operation, memory_id: str) -> Record:
    db = op.db
    with op.transaction():
        record = find_by_id(op, memory_id)
        add_tombstones(op, record)
        gone = op.change.retire(record, Status.FORGOTTEN)
        ids = erase(db.connection, [record.id]) | set(json.loads(db.metadata.get(_PENDING, "[]")))
        db.metadata.set(_PENDING, json.dumps(sorted(ids)))
    finish_purge(op, db.timeout)
    return gone


def is_purging(op: Operation) -> bool:
    return bool(op.db.metadata.get(_PENDING))


def finish_purge(op: Operation, timeout: float) -> None:
    """Clear the backups, the index and SQLite's free pages of the memories whose purge has begun."""
    db = op.db
    pending = db.metadata.get(_PENDING)
    if not pending:
        return
    ids = json.loads(pending)
    erase_from_backups(db.path, ids, timeout=timeout)
    for other in op.config.other_databases:
        if not other.samefile(db.path):
            erase_from_unused(other, ids, timeout=timeout)
            shutil.rmtree(paths.index_folder(other), ignore_errors=True)
    op.searcher.erase()
    scrub(db.connection, timeout=timeout)
    with op.transaction(timeout=timeout):
        if db.metadata.get(_PENDING) == pending:
            db.metadata.set(_PENDING, None)

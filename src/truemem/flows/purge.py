"""Destroying a memory's text everywhere that truemem keeps it."""

import json
import shutil

from truemem.flows.change import Change
from truemem.flows.curation import bury
from truemem.flows.lookup import find_stored
from truemem.flows.workspace import INDEX_FOLDER, Workspace
from truemem.models import Record, Status
from truemem.store.erasure import erase, erase_from_backups, erase_from_unused, scrub

#: The ids whose purge has begun. It is written with the deletion, so upkeep finishes what a crash interrupts.
_PENDING = "pending_purge"


def purge(workspace: Workspace, source: str, memory_id: str) -> Record:
    db = workspace.db
    with workspace.transaction():
        record = find_stored(workspace, memory_id)
        bury(workspace, record)
        gone = Change(workspace, source).retire(record, Status.FORGOTTEN)
        ids = erase(db.connection, [record.id]) | set(json.loads(db.facts.get(_PENDING, "[]")))
        db.facts.set(_PENDING, json.dumps(sorted(ids)))
    finish_purge(workspace, workspace.timeout)
    return gone


def is_purging(workspace: Workspace) -> bool:
    return bool(workspace.db.facts.get(_PENDING))


def finish_purge(workspace: Workspace, timeout: float) -> None:
    db = workspace.db
    if pending := db.facts.get(_PENDING):
        erase_from_backups(db.path, json.loads(pending), timeout=timeout)
        for other in workspace.config.other_databases:
            if not other.samefile(db.path):
                erase_from_unused(other, json.loads(pending), timeout=timeout)
                shutil.rmtree(other.with_name(INDEX_FOLDER), ignore_errors=True)
        workspace.searcher.erase()
        scrub(db.connection, timeout=timeout)
        with workspace.transaction(timeout=timeout):
            if db.facts.get(_PENDING) == pending:
                db.facts.set(_PENDING, None)

"""Housekeeping in short slices, done by whichever process has a moment. No result depends on when it runs."""

import threading
from datetime import timedelta

from truemem.errors import StoreBusyError, StoreError
from truemem.flows.change import Change
from truemem.flows.purge import finish_purge
from truemem.flows.workspace import Workspace
from truemem.log import log
from truemem.memories.strength import CANDIDATE_LIFE
from truemem.models import EventAction, Status
from truemem.store.backups import AUTOMATIC, back_up

SOURCE = "upkeep"
_SLICE_ROWS = 250
_SWEEP_SECONDS = 6 * 3600
_BACKUP_SECONDS = 24 * 3600
_CONVERSATION_LIFE = timedelta(days=90)
_HEARD_LIFE = timedelta(days=7)
#: A smaller drift of the stored strength is not worth a write.
_STRENGTH_STEP = 0.002
_TIMEOUT = 0.02


class Upkeep:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._backup: threading.Thread | None = None

    def step(self) -> bool:
        """One slice. True if more is left."""
        return self.tend_store() or (self._workspace.is_searching and self._workspace.searcher.maintain())

    def tend_store(self) -> bool:
        """The store's part of a slice. It gives way to any other writer."""
        try:
            finish_purge(self._workspace, _TIMEOUT)
            more = self._is_due("swept_at", _SWEEP_SECONDS) and self._sweep(_TIMEOUT)
            self._start_backup(_TIMEOUT)
        except StoreBusyError:
            return False
        return more

    def finish(self) -> None:
        """Everything that is pending, now."""
        finish_purge(self._workspace, self._workspace.timeout)
        with self._workspace.transaction(durable=False):
            self._workspace.db.facts.set("sweep_position", 0)
        while self._sweep(None):
            pass
        self._start_backup(None)
        self._workspace.searcher.sync()
        self.wait()

    def wait(self) -> None:
        if self._backup:
            self._backup.join()

    def _is_due(self, fact: str, seconds: float) -> bool:
        # A clock that was set back must not put the work off until it has caught up.
        last: float = self._workspace.db.facts.get(fact, 0)
        return abs(self._workspace.now().timestamp() - last) >= seconds

    def _sweep(self, timeout: float | None) -> bool:
        """Write down the strength and decay of the next few rows. True until the last has been reached."""
        workspace, db, now = self._workspace, self._workspace.db, self._workspace.now()
        with workspace.transaction(timeout=timeout, durable=False):
            if lapsed := db.records.candidates_before(now - CANDIDATE_LIFE, _SLICE_ROWS):
                for candidate in lapsed:
                    db.records.delete(candidate.id)
                db.facts.add("expired", len(lapsed))
                if len(lapsed) == _SLICE_ROWS:
                    return True
            page = db.records.page(db.facts.get("sweep_position", 0), _SLICE_ROWS)
            for _, record in page:
                live = workspace.live(record, now)
                if live.status is not record.status:
                    Change(workspace, SOURCE).update(record, live, EventAction.DECAYED)
                elif live.status is Status.ACTIVE and abs(live.strength - record.strength) > _STRENGTH_STEP:
                    db.records.update(record, live)
            more = len(page) == _SLICE_ROWS
            db.facts.set("sweep_position", page[-1][0] if more else 0)
            if not more:
                db.conversations.prune(idle_since=now - _CONVERSATION_LIFE, heard_before=now - _HEARD_LIFE)
                db.sightings.prune(now - CANDIDATE_LIFE)
                db.facts.set("swept_at", now.timestamp())
        return more

    def _start_backup(self, timeout: float | None) -> None:
        """A large store takes a second to copy, so that is done beside the prompts."""
        workspace, db = self._workspace, self._workspace.db

        def is_due() -> bool:
            changed = db.revisions.latest() != db.facts.get("backed_up_revision", 0)
            return changed and self._is_due("backed_up_at", _BACKUP_SECONDS)

        if not is_due():
            return
        path, now = db.path, workspace.now()
        with workspace.transaction(timeout=timeout, durable=False):
            if not is_due():
                return
            db.facts.set("backed_up_at", now.timestamp())
            db.facts.set("backed_up_revision", db.revisions.latest())

        def copy() -> None:
            try:
                back_up(path, AUTOMATIC, now, timeout=workspace.timeout)
            except StoreError as error:
                log.warning("the daily backup failed: %s", error)

        self.wait()
        self._backup = threading.Thread(target=copy, name="truemem-backup")
        self._backup.start()

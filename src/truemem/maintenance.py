"""Housekeeping in short slices, done by whichever process has a moment. No result depends on when it runs."""

import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from truemem.errors import StoreBusyError, StoreError
from truemem.files import MEGABYTE, file_stamp
from truemem.log import log
from truemem.memories.edit import erase_lapsed_candidates, finish_purge
from truemem.memories.notes import prune_replaced
from truemem.memories.operation import UPKEEP, Operation
from truemem.memories.strength import CANDIDATE_LIFE
from truemem.memories.triggering import update_triggers
from truemem.models import EventAction, Status
from truemem.store.backups import AUTOMATIC, back_up, has_backup_since, list_backups, rotate
from truemem.store.connection import Connection
from truemem.store.loss import note_own_backups
from truemem.store.metadata import Metadata

_SLICE_ROWS = 250
_SWEEP_SECONDS = 6 * 3600
_BACKUP_SECONDS = 24 * 3600
#: A backup that has had no result for so long was cut off.
_CUT_OFF_SECONDS = 600
#: A failed backup is tried again after a second for each so many bytes, since a large store is costly to copy.
_RETRY_BYTES = MEGABYTE // 60
_RECORD_TIMEOUT = 2
_CONVERSATION_LIFE = timedelta(days=90)
_MESSAGE_LIFE = timedelta(days=7)
#: A smaller drift of the stored strength is not worth a write.
_STRENGTH_STEP = 0.002
_TIMEOUT = 0.02


class Maintenance:
    def __init__(self) -> None:
        self._backup: threading.Thread | None = None

    def step(self, op: Operation) -> bool:
        """Do one slice, giving way to any other writer. True if more is left."""
        try:
            # Doctor reports a purge that cannot be finished. It must not stop the backups.
            with suppress(StoreError):
                finish_purge(op, _TIMEOUT)
            more = _is_due(op, "swept_at", _SWEEP_SECONDS) and _sweep(op, _TIMEOUT)
            more = _catch_up_on_triggers(op) or more
            self._start_backup(op, _TIMEOUT)
        except StoreBusyError:
            return False
        return more

    def finish(self, op: Operation) -> None:
        """Do everything that is pending, now."""
        finish_purge(op, op.db.timeout)
        with op.transaction(durable=False):
            op.db.metadata.set("sweep_position", 0)
        while _sweep(op, None):
            pass
        update_triggers(op)
        self._start_backup(op, None)
        op.searcher.sync()
        self.wait()

    def wait(self) -> None:
        """Wait for a backup that is being made."""
        if self._backup:
            self._backup.join()

    def _start_backup(self, op: Operation, timeout: float | None) -> None:
        """Start the daily backup if it is due. A large store takes a second to copy, so a thread does it."""
        db = op.db
        if timeout is None:
            self.wait()
        if not _needs_backup(op, at_once=timeout is None):
            return
        with op.transaction(timeout=timeout, durable=False):
            if not _needs_backup(op, at_once=timeout is None):
                return
            db.metadata.set("backup_begun_at", op.now.timestamp())
            db.metadata.set("backup_failure", None)
            revision = db.revisions.latest()
        self.wait()
        arguments = (db.path, op.now, revision, db.timeout)
        self._backup = threading.Thread(target=_back_up_daily, args=arguments, name="truemem-backup")
        self._backup.start()


def back_up_now(op: Operation, target: Path | None) -> Path:
    """A backup that the user has asked for. One beside the others makes up for a daily one that failed."""
    db = op.db
    made = back_up(db.path, "manual", op.now, timeout=db.timeout, target=target)
    if target is None and backup_failure(op):
        with suppress(StoreError), op.transaction(durable=False):
            _clear_failure(db.metadata)
    return made


def backup_failure(op: Operation) -> str | None:
    """Why the latest daily backup failed, if it did."""
    failure: str | None = op.db.metadata.get("backup_failure")
    begun = op.db.metadata.get("backup_begun_at")
    if failure or not begun or not _is_due(op, "backup_begun_at", _CUT_OFF_SECONDS):
        return failure
    # A backup that has been copied over the store still says that it was being made.
    return None if has_backup_since(op.db.path, datetime.fromtimestamp(begun, UTC)) else "it was cut off"


def _needs_backup(op: Operation, *, at_once: bool) -> bool:
    db, metadata = op.db, op.db.metadata
    if metadata.get("backup_failure"):
        size = (file_stamp(db.path) or (0, 0, 0))[2]
        return at_once or size < MEGABYTE or _is_due(op, "backup_begun_at", size / _RETRY_BYTES)
    if metadata.get("backup_begun_at"):
        return _is_due(op, "backup_begun_at", _CUT_OFF_SECONDS)
    revision = db.revisions.latest()
    if revision != metadata.get("backed_up_revision", 0) and _is_due(op, "backed_up_at", _BACKUP_SECONDS):
        return True
    return bool(revision) and not list_backups(db.path)


def _back_up_daily(database: Path, now: datetime, revision: int, timeout: float) -> None:
    """It has a thread, and so a connection, of its own."""
    failure = None
    try:
        back_up(database, AUTOMATIC, now, timeout=timeout)
    except StoreError as error:
        log.warning("the daily backup failed: %s", error)
        failure = str(error)
    with suppress(StoreError), closing(Connection(database, timeout=_RECORD_TIMEOUT)) as db:
        metadata = Metadata(db)
        with db.transaction(durable=False):
            if failure:
                metadata.set("backup_failure", failure.encode(errors="replace").decode())
                return
            _clear_failure(metadata)
            metadata.set("backed_up_at", now.timestamp())
            metadata.set("backed_up_revision", revision)
        rotate(database, now, spared=note_own_backups(db))


def _clear_failure(metadata: Metadata) -> None:
    metadata.set("backup_begun_at", None)
    metadata.set("backup_failure", None)


def _is_due(op: Operation, name: str, seconds: float) -> bool:
    last: float = op.db.metadata.get(name, 0)
    # A clock that was set back must not put the work off until it has caught up.
    return abs(op.now.timestamp() - last) >= seconds


def _catch_up_on_triggers(op: Operation) -> bool:
    """Work out a few memories' triggers, so that a tool call need not. True if it could, and more are left."""
    done, _ = update_triggers(op, _SLICE_ROWS)
    _, left = op.db.triggers.outdated(1) if done else (0, [])
    return bool(left) and left[0] != done[0]


def _sweep(op: Operation, timeout: float | None) -> bool:
    """Write down the strength and decay of the next few rows. True until the last has been reached."""
    db, now = op.db, op.now
    with op.transaction(timeout=timeout, durable=False):
        if erase_lapsed_candidates(op, now, _SLICE_ROWS) == _SLICE_ROWS:
            return True
        page = db.records.page(db.metadata.get("sweep_position", 0), _SLICE_ROWS)
        for _, stored in page:
            current = op.current(stored)
            if current.status is Status.DECAYED and stored.is_active:
                op.new_change(UPKEEP).update(stored, current, EventAction.DECAYED)
            elif current.is_active and abs(current.strength - stored.strength) > _STRENGTH_STEP:
                db.records.update(stored, current)
        more = len(page) == _SLICE_ROWS
        db.metadata.set("sweep_position", page[-1][0] if more else 0)
        if not more:
            db.conversations.prune(idle_since=now - _CONVERSATION_LIFE, heard_before=now - _MESSAGE_LIFE)
            db.fingerprints.prune(now - CANDIDATE_LIFE)
            prune_replaced(op)
            db.metadata.set("swept_at", now.timestamp())
    return more

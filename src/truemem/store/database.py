"""Opening memory.db, safely beside other processes that are doing the same."""

import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from truemem import paths
from truemem.errors import StoreCorruptError, StoreError
from truemem.files import file_stamp, only_one, private_folder, remove_file
from truemem.store.backups import back_up, copied, list_backups, recovery_advice
from truemem.store.connection import Connection
from truemem.store.conversations import Conversations
from truemem.store.fingerprints import Fingerprints
from truemem.store.history import History
from truemem.store.metadata import Metadata
from truemem.store.migrations import FORMAT_VERSION, format_version, migrate, missing_parts
from truemem.store.operations import OperationLog
from truemem.store.outbox import Outbox
from truemem.store.projects import Checkouts, Isolations, Pauses, ProjectIds
from truemem.store.records import Records
from truemem.store.revisions import Revisions
from truemem.store.triggers import Triggers
from truemem.store.unwritable import UnwritableConnection, connect

_WAL_LIMIT_BYTES = 8 * 1024 * 1024
SIDE_FILES = ("-wal", "-shm", "-journal")


class Database:
    """The open store, with one object for each group of tables."""

    def __init__(self, path: Path, *, now: datetime, timeout: float, inherit: Sequence[Path] = ()) -> None:
        """Open and migrate it. With no file at `path`, copy the first of `inherit` there, or make an empty one."""
        self.path = path
        self.timeout = timeout
        _prepare(path, inherit, timeout)
        self.connection = db = connect(path, timeout=timeout, set_up=lambda db: _set_up(db, now))
        try:
            if isinstance(db, UnwritableConnection) and format_version(db) < FORMAT_VERSION:
                db.copy_in_memory()
                migrate(db, lambda label: None)
            self.metadata = Metadata(db)
            self.revisions = Revisions(db)
            self.records = Records(db)
            if isinstance(db, UnwritableConnection):
                # A write to a copy in memory would pass for a saved one.
                db.query("PRAGMA query_only = ON")
        except BaseException:
            db.close()
            raise
        self._inode = _inode(path)
        self.history = History(db)
        self.fingerprints = Fingerprints(db)
        self.checkouts = Checkouts(db)
        self.project_ids = ProjectIds(db)
        self.pauses = Pauses(db)
        self.isolations = Isolations(db)
        self.operations = OperationLog(db)
        self.outbox = Outbox(db)
        self.triggers = Triggers(db)
        self.conversations = Conversations(db)

    def is_current(self, path: Path) -> bool:
        """Whether this is still the file at `path`, which another process may have replaced or migrated."""
        if isinstance(self.connection, UnwritableConnection):
            return path == self.path and self.connection.is_current()
        return path == self.path and _inode(path) == self._inode and format_version(self.connection) == FORMAT_VERSION

    def damage(self) -> str | None:
        """The first fault that SQLite finds in the file, if any."""
        if missing := missing_parts(self.connection):
            return f"{missing[0]} is missing"
        return self.connection.damage()

    def data_version(self) -> int:
        """A number that changes whenever another connection writes."""
        return int(self.connection.value("PRAGMA data_version"))

    def close(self) -> None:
        self.connection.close()


def _set_up(db: Connection, now: datetime) -> None:
    outdated = format_version(db) < FORMAT_VERSION
    db.query("PRAGMA journal_mode = WAL")
    db.query("PRAGMA secure_delete = ON")
    db.query(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
    if outdated:
        _make_private(db.path)
        migrate(db, lambda label: back_up(db.path, label, now, timeout=db.timeout))


def _inode(path: Path) -> int | None:
    stamp = file_stamp(path)
    return stamp[0] if stamp and stamp[2] else None


def _prepare(path: Path, inherit: Sequence[Path], timeout: float) -> None:
    try:
        private_folder(path.parent)
        if path.exists():
            _refuse_emptied(path)
            return
        _remove_stale_side_files(path, timeout)
        if inherit:
            with copied(inherit[0], path, timeout=timeout) as scratch, suppress(FileExistsError):
                _renew_id(scratch)
                # Unlike a rename, a link fails if another process got there first.
                os.link(scratch, path)
        else:
            # Exclusively, because closing any descriptor of an open database drops this process's locks on it.
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        cause = f"{path.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"cannot create {path}: {cause}") from error


def _remove_stale_side_files(path: Path, timeout: float) -> None:
    """Those of a deleted store may still be in use by a process, and SQLite would take them for the new one's."""
    side_files = [Path(f"{path}{suffix}") for suffix in SIDE_FILES]
    if any(map(Path.exists, side_files)):
        with only_one(path.parent, "creating", timeout):
            if not path.exists():
                for side_file in side_files:
                    remove_file(side_file)


def _renew_id(copy: Path) -> None:
    """A copy from another place may be long out of date, and must not pass for the store that was backed up here."""
    with closing(Connection(copy, timeout=0)) as db:
        if "facts" in db.tables():
            db.query("UPDATE facts SET value = lower(hex(randomblob(8))) WHERE name = 'store_id'")


def _refuse_emptied(path: Path) -> None:
    """Refuse a file that was cut to nothing. SQLite would take it for a new database, and hide the loss."""
    if path.stat().st_size == 0 and list_backups(path):
        time.sleep(0.1)  # It may be a new one that another process is about to fill.
        if path.stat().st_size == 0:
            raise StoreCorruptError(f"{path} is empty, but has backups; {recovery_advice(path)} and that file")


def _make_private(path: Path) -> None:
    """Close the home's files to other users. True-Mem leaves them readable by everyone."""
    own = {path.name, f"{path.name}-wal", f"{path.name}-shm", paths.LOG_NAME}
    own |= {"config.json", paths.CONFIG_NAME, paths.LAST_GOOD_CONFIG_NAME, "state.json"}
    with suppress(OSError):
        # TRUE_MEM_HOME may name a folder that has other uses, and other users.
        if "true-mem" in path.parent.name or own.issuperset(entry.name for entry in path.parent.iterdir()):
            path.parent.chmod(0o700)
    for name in own:
        with suppress(OSError):
            path.with_name(name).chmod(0o600)

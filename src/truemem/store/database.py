"""Opening memory.db, safely beside other processes that are doing the same."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from truemem import paths
from truemem.errors import StoreCorruptError, StoreError
from truemem.files import file_stamp, private_folder
from truemem.store.backups import back_up, copied, list_backups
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

_WAL_LIMIT_BYTES = 8 * 1024 * 1024


class Database:
    """The open store, with one object for each group of tables."""

    def __init__(self, path: Path, *, now: datetime, timeout: float, inherit: Sequence[Path] = ()) -> None:
        """Open and migrate it. With no file at `path`, copy the first of `inherit` there, or make an empty one."""
        self.path = path
        self.timeout = timeout
        _prepare(path, inherit, timeout)
        # SQLite needs its side files even to read. Where it can make none, it is told that the file will not change.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        self._frozen_as = file_stamp(path) if frozen else None
        options = "&immutable=1" if frozen else ""
        self.connection = db = Connection(path, timeout=timeout, read_only=frozen, options=options)
        try:
            outdated = format_version(db) < FORMAT_VERSION
            if not frozen:
                db.query("PRAGMA journal_mode = WAL")
            db.query("PRAGMA secure_delete = ON")
            db.query(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
            if outdated:
                _make_private(path)
                migrate(db, lambda label: back_up(path, label, now, timeout=timeout))
            self.metadata = Metadata(db)
            self.revisions = Revisions(db)
            self.records = Records(db)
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
        if self._frozen_as:
            return path == self.path and file_stamp(path) == self._frozen_as and not os.access(path.parent, os.W_OK)
        return path == self.path and _inode(path) == self._inode and format_version(self.connection) == FORMAT_VERSION

    def damage(self) -> str | None:
        """The first fault that SQLite finds in the file, if any."""
        if missing := missing_parts(self.connection):
            return f"{missing[0]} is missing"
        verdict = str(self.connection.value("PRAGMA integrity_check(1)"))
        return None if verdict == "ok" else " ".join(verdict.split())

    def data_version(self) -> int:
        """A number that changes whenever another connection writes."""
        return int(self.connection.value("PRAGMA data_version"))

    def close(self) -> None:
        self.connection.close()


def _inode(path: Path) -> int | None:
    stamp = file_stamp(path)
    return stamp[0] if stamp and stamp[2] else None


def _prepare(path: Path, inherit: Sequence[Path], timeout: float) -> None:
    try:
        private_folder(path.parent)
        if path.exists():
            _refuse_emptied(path)
        elif inherit:
            # Unlike a rename, a link fails if another process got there first.
            with copied(inherit[0], path, timeout=timeout) as scratch, suppress(FileExistsError):
                os.link(scratch, path)
        else:
            # Exclusively, because closing any descriptor of an open database drops this process's locks on it.
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        cause = f"{path.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"cannot create {path}: {cause}") from error


def _refuse_emptied(path: Path) -> None:
    """Refuse a file that was cut to nothing. SQLite would take it for a new database, and hide the loss."""
    if path.stat().st_size == 0 and list_backups(path):
        time.sleep(0.1)  # It may be a new one that another process is about to fill.
        if path.stat().st_size == 0:
            raise StoreCorruptError(f"{path} is empty, but has backups; run `truemem doctor --repair`")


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

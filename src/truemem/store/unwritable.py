"""Reading a database in a folder that is read-only or full, where SQLite cannot make the side files that it needs."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path

from truemem.errors import StoreBusyError, StoreCorruptError, StoreError
from truemem.files import file_stamp
from truemem.store.connection import Connection, full_disk

#: Enough for the side files and a first write.
_ROOM_BYTES = 64 * 1024


class UnwritableConnection(Connection):
    """It may not see what others write, so ask `is_current` before each use."""

    def __init__(self, path: Path, *, timeout: float) -> None:
        self._stamps = _stamps(path)
        self._is_copy = False
        # A log may hold the latest writes. SQLite can index it in memory, if told that the index file is read-only.
        log = self._stamps[1]
        super().__init__(path, timeout=timeout, read_only=True, options="&readonly_shm=1" if log else "&immutable=1")

    def is_current(self) -> bool:
        return _stamps(self.path) == self._stamps and not _has_room(self.path, for_upgrade=self._is_copy)

    def copy_in_memory(self) -> None:
        """Go on with a private copy, which can be brought to the present format."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        copy.text_factory = self.raw.text_factory
        source, self.raw, self._is_copy = self.raw, copy, True
        try:
            source.backup(copy)
        except sqlite3.Error as error:
            raise self.translated(error) from error
        finally:
            source.close()

    def translated(self, error: Exception) -> StoreError:
        is_write = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_READONLY
        return full_disk(self.path) if is_write and os.access(self.path.parent, os.W_OK) else super().translated(error)


def connect(
    path: Path, *, timeout: float, set_up: Callable[[Connection], object], read_only: bool = False
) -> Connection:
    """An ordinary connection that has been set up or, if the folder has no room for that, one that can only read."""
    db = Connection(path, timeout=timeout, read_only=read_only)
    try:
        set_up(db)
    except BaseException as error:
        db.close()
        may_lack_room = isinstance(error, StoreError) and not isinstance(error, StoreBusyError | StoreCorruptError)
        if not may_lack_room or _has_room(path, for_upgrade=True):
            raise
        return UnwritableConnection(path, timeout=timeout)
    return db


def _stamps(path: Path) -> tuple[object, object]:
    """Those of the file and of its log. An empty log counts as none."""
    log = file_stamp(Path(f"{path}-wal"))
    return file_stamp(path), log if log and log[2] else None


def _has_room(database: Path, *, for_upgrade: bool) -> bool:
    """An upgrade makes a backup, and may write every page to the log."""
    import tempfile

    try:
        if for_upgrade and shutil.disk_usage(database.parent).free < 2 * database.stat().st_size + _ROOM_BYTES:
            return False
        # A quota or a limit on the process does not show in the disk's free space.
        with tempfile.TemporaryFile(dir=database.parent) as probe:
            probe.write(os.urandom(_ROOM_BYTES))
    except OSError:
        return False
    return True

"""Reading a database in a folder that is read-only or full, where SQLite cannot make the side files that it needs."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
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
        # A log may hold the latest writes. SQLite can index it in memory, if told that the index file is read-only.
        log = self._stamps[1]
        super().__init__(path, timeout=timeout, read_only=True, options="&readonly_shm=1" if log else "&immutable=1")

    def is_current(self) -> bool:
        return _stamps(self.path) == self._stamps and not _has_room(self.path.parent)

    @contextmanager
    def copy_in_memory(self) -> Iterator[None]:
        """Go on with a private copy, which can be written until this ends."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        copy.text_factory = self.raw.text_factory
        source, self.raw = self.raw, copy
        try:
            source.backup(copy)
        except sqlite3.Error as error:
            raise self.translated(error) from error
        finally:
            source.close()
        yield
        self.query("PRAGMA query_only = ON")

    def translated(self, error: Exception) -> StoreError:
        is_write = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_READONLY
        return full_disk(self.path) if is_write and os.access(self.path.parent, os.W_OK) else super().translated(error)


def connect(path: Path, *, timeout: float, read_only: bool = False) -> Connection:
    """An ordinary connection or, if the folder allows none, one that can only read."""
    db = Connection(path, timeout=timeout, read_only=read_only)
    try:
        db.query("PRAGMA user_version")
    except StoreError as error:
        db.close()
        if isinstance(error, StoreBusyError | StoreCorruptError) or _has_room(path.parent):
            raise
        return UnwritableConnection(path, timeout=timeout)
    return db


def _stamps(path: Path) -> tuple[object, object]:
    """Those of the file and of its log. An empty log counts as none."""
    log = file_stamp(Path(f"{path}-wal"))
    return file_stamp(path), log if log and log[2] else None


def _has_room(folder: Path) -> bool:
    """Only a write can tell, since a quota or a limit on the process does not show in the disk's free space."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_ROOM_BYTES))
    except OSError:
        return False
    return True

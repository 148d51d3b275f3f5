"""Copies of the database, in `backups/` beside it."""

import os
import re
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from truemem.errors import StoreCorruptError, StoreError
from truemem.files import private_folder, remove_file, remove_folder, replace_file, sync_folder
from truemem.paths import backup_folder
from truemem.store.connection import Connection
from truemem.store.unwritable import connect

AUTOMATIC = "daily"
AUTOMATIC_KEPT = 7
_ABANDONED_SECONDS = 3600
_CLOCK_SLACK = timedelta(hours=1)
UNFINISHED = ".unfinished"
_DAMAGED = ".damaged"
_DATED = re.compile(r"\d{8}-\d{6}-\d{6}-")


def list_backups(database: Path) -> list[Path]:
    """The backups, oldest first. One whose name the user chose, and so has no time in it, counts as the oldest."""
    return sorted(backup_folder(database).glob("*.db"), key=lambda path: (bool(_DATED.match(path.name)), path.name))


def newest_first(backups: list[Path], now: datetime) -> list[Path]:
    """The order in which to restore. A date in the future says nothing, so such a backup goes by what it holds."""
    future = [path for path in reversed(backups) if _is_from_future(path, now)]
    past = [path for path in reversed(backups) if path not in future]
    if not (future and past):
        return future + past
    reached = max(map(_revision, [path for path in past if _DATED.match(path.name)][:1] or past))
    later = [path for path in future if _revision(path) > reached]
    return later + past + [path for path in future if path not in later]


def _is_from_future(backup: Path, now: datetime) -> bool:
    return bool(_DATED.match(backup.name)) and backup.name > _dated(now + _CLOCK_SLACK)


def _revision(backup: Path) -> int:
    with suppress(StoreCorruptError), open_backup(backup) as db:
        return db.value("SELECT max(revision) FROM revisions") or 0
    return 0


def open_backup(backup: Path) -> closing[Connection]:
    """Open it to be read, with no lock and no file beside it."""
    return closing(Connection(backup, timeout=0, read_only=True, options="&immutable=1"))


def recovery_advice(database: Path) -> str:
    return f"run `truemem doctor --repair`. To start afresh instead, delete {backup_folder(database)}"


def unfinished_backups(database: Path) -> list[Path]:
    return list(backup_folder(database).glob(f"*{UNFINISHED}*"))


def _backup_path(database: Path, label: str, now: datetime) -> Path:
    return backup_folder(database) / f"{_dated(now)}-{label}.db"


def has_backup_since(database: Path, moment: datetime) -> bool:
    return any(_DATED.match(path.name) and path.name > _dated(moment) for path in list_backups(database))


def _dated(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%d-%H%M%S-%f}"


def damaged_path(database: Path, now: datetime) -> Path:
    """Where repair sets a damaged database aside."""
    return _backup_path(database, "memory", now).with_suffix(_DAMAGED)


def damaged_files(database: Path) -> list[Path]:
    return list(backup_folder(database).glob(f"*{_DAMAGED}*"))


@contextmanager
def copied(database: Path, target: Path, *, timeout: float) -> Iterator[Path]:
    """A consistent copy of a database in use, under a temporary name beside `target` for the caller to rename."""
    scratch = target.with_name(f"{target.name}-{os.urandom(4).hex()}{UNFINISHED}")
    try:
        private_folder(target.parent)
        scratch.touch(mode=0o600)
        with (
            closing(connect(database, timeout=timeout, set_up=_begin_reading, read_only=True)) as source,
            closing(Connection(scratch, timeout=timeout)) as copy,
        ):
            try:
                source.raw.backup(copy.raw)
            except sqlite3.Error as error:
                # The source is only read, so a lack of room is the copy's.
                is_write = error.sqlite_errorname in {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC"}
                if is_write:
                    raise StoreError(f"cannot write {target} ({error}); free some space and try again") from error
                raise source.translated(error) from error
            # One file with no side files, so that it can be moved and opened anywhere.
            copy.query("PRAGMA journal_mode = DELETE")
        yield scratch
    except OSError as error:
        cause = f"{target.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"cannot write {target}: {cause}") from error
    finally:
        for leftover in (scratch, f"{scratch}-journal"):
            with suppress(OSError):
                remove_file(leftover)


def _begin_reading(db: Connection) -> None:
    # SQLite's backup would wait for a lock for ever, so take the read lock first.
    db.query("BEGIN")
    db.query("SELECT count(*) FROM sqlite_master")


def back_up(database: Path, label: str, now: datetime, *, timeout: float, target: Path | None = None) -> Path:
    """Copy the database. A damaged one is refused, since its copies would push the good ones out."""
    target = target or _backup_path(database, label, now)
    with copied(database, target, timeout=timeout) as scratch:
        with closing(Connection(scratch, timeout=timeout)) as copy:
            if copy.damage(quick=True):
                raise StoreCorruptError(f"{database} is damaged; run `truemem doctor --repair`")
        replace_file(scratch, target)
    sync_folder(target.parent)
    return target


def rotate(database: Path, now: datetime, *, spared: Collection[Path]) -> None:
    """Delete the oldest daily backups, just after one was made. The last that holds a memory stays."""
    daily = [path for path in list_backups(database) if _DATED.match(path.name) and path.stem.endswith(AUTOMATIC)]
    # Those of a clock that was ahead would otherwise push out each new one.
    daily.sort(key=lambda path: not _is_from_future(path, now))
    daily = [path for path in daily if path not in spared]
    surplus = daily[:-AUTOMATIC_KEPT]
    last_with_memories = next(filter(_holds_memories, reversed(daily)), None) if surplus else None
    for path in surplus:
        if path != last_with_memories:
            with suppress(OSError):
                remove_file(path)
    # A process that was killed while copying leaves its copy behind.
    for path in unfinished_backups(database):
        with suppress(OSError):
            if abs(time.time() - path.stat().st_mtime) > _ABANDONED_SECONDS:
                remove(path)


def _holds_memories(backup: Path) -> bool:
    with suppress(StoreError), open_backup(backup) as db:
        return bool(db.value("SELECT 1 FROM memory_units WHERE status != 'candidate' LIMIT 1"))
    return False


def remove(path: Path) -> None:
    """Remove an unfinished backup, which is a file, or an unfinished repair, which is a folder."""
    if path.is_dir():
        remove_folder(path)
    else:
        remove_file(path)

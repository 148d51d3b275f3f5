"""Copies of the database, in `backups/` beside it."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from truemem.errors import StoreCorruptError, StoreError
from truemem.files import private_folder
from truemem.paths import backup_folder
from truemem.store.connection import Connection

AUTOMATIC = "daily"
AUTOMATIC_KEPT = 7
_ABANDONED_SECONDS = 3600
UNFINISHED = ".unfinished"
_DAMAGED = ".damaged"
_DATED = re.compile(r"\d{8}-\d{6}-\d{6}-")


def list_backups(database: Path) -> list[Path]:
    """The backups, oldest first. One whose name the user chose, and so has no time in it, counts as the oldest."""
    return sorted(backup_folder(database).glob("*.db"), key=lambda path: (bool(_DATED.match(path.name)), path.name))


def unfinished_backups(database: Path) -> list[Path]:
    return list(backup_folder(database).glob(f"*{UNFINISHED}*"))


def _backup_path(database: Path, label: str, now: datetime) -> Path:
    return backup_folder(database) / f"{now.astimezone(UTC):%Y%m%d-%H%M%S-%f}-{label}.db"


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
            closing(Connection(database, timeout=timeout, read_only=True)) as source,
            closing(Connection(scratch, timeout=timeout)) as copy,
        ):
            # backup() would wait for a lock for ever, so take the read lock first.
            source.query("BEGIN")
            source.query("SELECT count(*) FROM sqlite_master")
            try:
                source.raw.backup(copy.raw)
            except sqlite3.Error as error:
                raise source.translated(error) from error
            # One file with no side files, so that it can be moved and opened anywhere.
            copy.query("PRAGMA journal_mode = DELETE")
        yield scratch
    except OSError as error:
        raise StoreError(f"cannot write {target}: {error.strerror}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def back_up(database: Path, label: str, now: datetime, *, timeout: float, target: Path | None = None) -> Path:
    """Copy the database. A damaged one is refused, since its copies would push the good ones out."""
    target = target or _backup_path(database, label, now)
    with copied(database, target, timeout=timeout) as scratch:
        with closing(Connection(scratch, timeout=timeout)) as copy:
            if copy.value("PRAGMA quick_check(1)") != "ok":
                raise StoreCorruptError(f"{database} is damaged; run `truemem doctor --repair`")
        scratch.replace(target)
    _rotate(database)
    return target


def _rotate(database: Path) -> None:
    automatic = [path for path in list_backups(database) if _DATED.match(path.name) and path.stem.endswith(AUTOMATIC)]
    for path in automatic[:-AUTOMATIC_KEPT]:
        path.unlink(missing_ok=True)
    # A process that was killed while copying leaves its copy behind.
    for path in unfinished_backups(database):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                remove(path)


def remove(path: Path) -> None:
    """Remove an unfinished backup, which is a file, or an unfinished repair, which is a folder."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

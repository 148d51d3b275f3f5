"""Replacing a damaged database with the last good backup, overlaid with whatever can still be read of it."""

import shutil
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from truemem.errors import StoreCorruptError, StoreError
from truemem.files import private_folder
from truemem.store.backups import UNFINISHED, backup_folder, damaged_path, list_backups
from truemem.store.database import Database
from truemem.store.salvage import salvage

_SIDE_FILES = ("-wal", "-shm", "-journal")
# The new store has an id of its own, so that no saved search index is taken for its own.
_AFRESH = (
    "UPDATE facts SET value = lower(hex(randomblob(8))) WHERE name = 'store_id'",
    "INSERT OR REPLACE INTO facts SELECT 'changes', max(change) FROM history",
    "DELETE FROM facts WHERE name IN ('backed_up_at', 'backed_up_revision', 'swept_at', 'sweep_position')",
    "UPDATE conversations SET revision = 0",
    "DELETE FROM blocks",
    "DELETE FROM deliveries",
)


@dataclass(frozen=True, slots=True)
class Recovery:
    set_aside: Path
    from_damaged: int
    #: Every memory in the damaged file could be read.
    whole: bool
    from_backup: int
    backup: Path | None


def repair(path: Path, now: datetime, *, timeout: float) -> Recovery | None:
    """None if the database is sound. Until the last step, which is one rename, the damaged file stays in place."""
    if _is_sound(path, now, timeout):
        return None
    try:
        with tempfile.TemporaryDirectory(dir=private_folder(backup_folder(path)), suffix=UNFINISHED) as scratch:
            damaged, rebuilt = Path(scratch, "damaged.db"), Path(scratch, "rebuilt", path.name)
            _copy_with_side_files(path, damaged)
            backup = _start_from_backup(path, rebuilt, now)
            with closing(Database(rebuilt, now=now, timeout=0)) as db:
                db.connection.query("PRAGMA wal_checkpoint(TRUNCATE)")
                ids, whole = salvage(damaged, db.connection)
                with db.transaction():
                    for statement in _AFRESH:
                        db.connection.query(statement)
                total = db.records.count()
            _copy_with_side_files(path, set_aside := damaged_path(path, now))
            for suffix in _SIDE_FILES:
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            rebuilt.replace(path)
    except OSError as error:
        raise StoreError(f"cannot repair {path}: {error.strerror}. Close your agents, and try again") from error
    return Recovery(set_aside, len(ids), whole, total - len(ids), backup)


def _is_sound(path: Path, now: datetime, timeout: float) -> bool:
    with suppress(StoreCorruptError), closing(Database(path, now=now, timeout=timeout)) as db:
        return db.damage() is None
    return False


def _start_from_backup(path: Path, rebuilt: Path, now: datetime) -> Path | None:
    for backup in reversed(list_backups(path)):
        shutil.copy(backup, private_folder(rebuilt.parent) / rebuilt.name)
        if backup.stat().st_size and _is_sound(rebuilt, now, 0):
            return backup
        shutil.rmtree(rebuilt.parent)
    return None


def _copy_with_side_files(path: Path, target: Path) -> None:
    """The latest writes may be in the write-ahead log alone."""
    for suffix in ("", "-wal", "-journal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", f"{target}{suffix}")
            Path(f"{target}{suffix}").chmod(0o600)

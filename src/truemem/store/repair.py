"""Replacing a damaged database with the last good backup, overlaid with whatever can still be read of it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from truemem.errors import StoreCorruptError, StoreError
from truemem.files import private_folder, remove_file, remove_folder, replace_file, sync_folder
from truemem.paths import backup_folder
from truemem.store.backups import UNFINISHED, damaged_path, list_backups, newest_first
from truemem.store.connection import Connection, Row, marks
from truemem.store.database import SIDE_FILES, Database
from truemem.store.erasure import erase_purged_again

# The new store has an id of its own, so that no saved search index is taken for its own. The first half stays,
# and tells its backups from those of a store that was lost.
_AFRESH = (
    "UPDATE facts SET value = substr(value, 1, 8) || lower(hex(randomblob(4))) WHERE name = 'store_id'",
    "INSERT OR REPLACE INTO facts SELECT 'changes', max(change) FROM history",
    "DELETE FROM facts WHERE name IN ('backed_up_at', 'backed_up_revision', 'backup_begun_at', 'backup_failure')",
    "DELETE FROM facts WHERE name IN ('swept_at', 'sweep_position', 'triggers_revision', 'remote')",
    "UPDATE conversations SET revision = 0",
    "DELETE FROM blocks",
    "DELETE FROM deliveries",
)
#: The others hold only what conversations were sent, which is sent again.
_WITH_ROWID = ("memory_units", "history")
_SMALL = (
    "facts", "tombstones", "sightings", "checkouts", "project_ids", "pauses", "isolated", "conversations", "hosts",
    "operations", "aliases", "purged_texts", "note_versions",
)  # fmt: skip
#: The search for readable rows beyond a damaged stretch takes ever longer steps, and ends after about 400,000 rows.
_PROBES, _PROBES_PER_STEP = 20_000, 500
_HEADER_BYTES = 100
_PAGE_COUNT = slice(28, 32)


@dataclass(frozen=True, slots=True)
class Recovery:
    set_aside: Path
    from_damaged: int
    #: Every memory in the damaged file could be read.
    whole: bool
    from_backup: int
    backup: Path | None


def repair(path: Path, now: datetime, *, timeout: float) -> Recovery | None:
    """Rebuild the database, or return None if it is sound. The damaged file stays in place until one last rename."""
    if _is_sound(path, now, timeout):
        return None
    try:
        with tempfile.TemporaryDirectory(dir=private_folder(backup_folder(path)), suffix=UNFINISHED) as scratch:
            damaged, rebuilt = Path(scratch, "damaged.db"), Path(scratch, "rebuilt", path.name)
            _copy_with_side_files(path, damaged)
            backup = copy_sound_backup(list_backups(path), rebuilt, now)
            with closing(Database(rebuilt, now=now, timeout=0)) as db:
                db.connection.query("PRAGMA wal_checkpoint(TRUNCATE)")
                ids, whole = _salvage(damaged, db.connection)
                with db.connection.transaction():
                    for statement in _AFRESH:
                        db.connection.query(statement)
                    ids -= erase_purged_again(db.connection)
                total = db.records.count()
            set_aside = damaged_path(path, now)
            _copy_with_side_files(path, set_aside)
            for suffix in SIDE_FILES:
                remove_file(f"{path}{suffix}")
            replace_file(rebuilt, path)
            sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"cannot repair {path}: {error.strerror}. Close your agents, and try again") from error
    return Recovery(set_aside, len(ids), whole, total - len(ids), backup)


def _is_sound(path: Path, now: datetime, timeout: float) -> bool:
    with suppress(StoreCorruptError), closing(Database(path, now=now, timeout=timeout)) as db:
        return db.damage() is None
    return False


def copy_sound_backup(backups: list[Path], target: Path, now: datetime) -> Path | None:
    """Copy the newest sound one to `target`, which is alone in its folder, and bring that to the present format."""
    for backup in newest_first(backups, now):
        shutil.copyfile(backup, private_folder(target.parent) / target.name)
        target.chmod(0o600)
        if backup.stat().st_size and _is_sound(target, now, 0):
            return backup
        remove_folder(target.parent)
    return None


def _copy_with_side_files(path: Path, target: Path) -> None:
    """Copy a database with its write-ahead log, which alone may hold the latest writes."""
    for suffix in ("", "-wal", "-journal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", f"{target}{suffix}")
            Path(f"{target}{suffix}").chmod(0o600)


def _salvage(damaged: Path, sound: Connection) -> tuple[set[str], bool]:
    """Copy the readable rows of `damaged` over those in `sound`. It changes `damaged`, so pass a copy.

    Returns the ids of the memories that were read, and whether that was all of them.
    """
    with closing(_opened(damaged, sound.path)) as source, sound.transaction():
        ids: set[str] = set()
        whole = False
        for table in (*_WITH_ROWID, *_SMALL):
            with suppress(StoreCorruptError):
                columns = [name for name in source.columns(table) if name in sound.columns(table)]
                if columns and _copy(source, sound, table, columns, ids) and table == "memory_units":
                    whole = True
        return ids, whole


def _opened(damaged: Path, sound: Path) -> Connection:
    for attempt in ("as it is", "with a sound header"):
        source = Connection(damaged, timeout=0)
        # With this, SQLite reads a file that is shorter than its header says, and skips broken schema rows.
        with suppress(StoreError):
            source.query("PRAGMA writable_schema = ON")
            source.query("SELECT count(*) FROM sqlite_master")
            return source
        if attempt == "as it is":
            source.close()
            _mend_header(damaged, sound)
    return source


def _mend_header(damaged: Path, sound: Path) -> None:
    # Read from a copy, since closing any descriptor of an open database drops its locks.
    donor = shutil.copyfile(sound, damaged.with_name("donor"))
    with donor.open("rb") as file:
        header = bytearray(file.read(_HEADER_BYTES))
    header[_PAGE_COUNT] = bytes(4)
    with damaged.open("r+b") as file:
        file.write(header)


def _copy(source: Connection, sound: Connection, table: str, columns: list[str], ids: set[str]) -> bool:
    """Copy one table, and say whether all of it could be read."""
    names = ", ".join(f'"{name}"' for name in columns)
    faults: list[int] = []
    rows = (
        _probed(source, table, names, faults) if table in _WITH_ROWID else source.stream(f"SELECT {names} FROM {table}")
    )
    for row in rows:
        # Where the file was cut in the middle of a row, SQLite reads the rest as zeros. The backup's row is better.
        if any(isinstance(cell, str) and cell.endswith("\0") for cell in row):
            faults.append(0)
            continue
        try:
            sound.query(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks(row)})", row)
        except StoreError as error:
            # A garbled row breaks a constraint. Anything else is a fault of the new file.
            if not getattr(error.__cause__, "sqlite_errorname", "").startswith(
                ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH")
            ):
                raise
            faults.append(0)
        else:
            if table == "memory_units":
                ids.add(str(row[columns.index("id")]))
    return not faults


def _probed(source: Connection, table: str, names: str, faults: list[int]) -> Iterator[Row]:
    """Read one row at a time, so that a damaged page costs only its own rows. Failures go in `faults`."""
    query = f"SELECT rowid, {names} FROM {table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    position = failures = 0
    while failures < _PROBES and position < 2**62:
        try:
            found = source.query(query, (position,))
            if not found:
                return
            readable = found[0][0] >= position
        except StoreError:
            readable = False
        if readable:
            yield found[0][1:]
            position, failures = found[0][0] + 1, 0
        else:
            if not failures:
                faults.append(position)
            failures += 1
            position += 1 + failures // _PROBES_PER_STEP

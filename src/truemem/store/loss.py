"""Noticing that the store is a new one in the place of one that was lost, and taking in that one's backup.

A backup is of a lost store if it was made of another store, and holds a memory that this one has never had. So
forgetting, purging or deleting every row is no loss, and neither is going back to an earlier backup.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from truemem.errors import StoreCorruptError, StoreError
from truemem.models import NOTE_ID
from truemem.store.backups import list_backups, open_backup, recovery_advice
from truemem.store.connection import Connection, marks
from truemem.store.erasure import copy_purges, copy_rows, erase_purged_again, erase_quotes
from truemem.store.metadata import Metadata

#: The names of the backups that need no second look.
_OWN = "own_backups"
#: The backup from which `_copy_limits` has been done.
_LIMITS_FROM = "limits_from"
_TIMEOUT = 0.05
_EVER_HAD = (
    "SELECT 1 FROM revisions WHERE memory_id = ?1 UNION ALL SELECT 1 FROM memory_units WHERE id = ?1"
    " UNION ALL SELECT 1 FROM aliases WHERE alias = ?1"
    " UNION ALL SELECT 1 FROM operations WHERE memory_id = ?1 AND field = 'purged'"
)


class ForeignBackups(NamedTuple):
    #: Oldest first.
    lost: list[Path]
    #: Those that cannot be read, and so may be of a lost store, each with the reason.
    unread: dict[Path, str]


def loss_message(database: Path) -> str:
    cause = f"{database} was deleted or replaced, and its backups hold memories that are now missing"
    return f"{cause}; {recovery_advice(database)}"


def foreign_backups(db: Connection) -> ForeignBackups:
    found, own = ForeignBackups([], {}), _own(db)
    for path in list_backups(db.path):
        try:
            if path.name not in own and _is_of_lost_store(db, path):
                found.lost.append(path)
        except StoreCorruptError:
            found.unread[path] = f"{path} is damaged. `truemem import` may read a part of it; then delete it"
        except StoreError as error:
            if path.exists():
                found.unread[path] = str(error)
    return found


def check_for_loss(db: Connection) -> bool:
    """Whether a store was lost. If so, what the user kept out of that one is from now on kept out of this one."""
    foreign, metadata = foreign_backups(db), Metadata(db)
    if foreign.lost and metadata.get(_LIMITS_FROM) != foreign.lost[-1].name:
        with suppress(StoreError), open_backup(foreign.lost[-1]) as backup, db.transaction(timeout=_TIMEOUT):
            _copy_limits(backup, db)
            metadata.set(_LIMITS_FROM, foreign.lost[-1].name)
    return bool(foreign.lost)


def note_own_backups(db: Connection) -> list[Path]:
    """Spare later processes a look at this store's own backups. Returns the others."""
    backups, foreign = list_backups(db.path), foreign_backups(db)
    others = [*foreign.lost, *foreign.unread]
    with db.transaction(durable=False):
        _add_own(db, [path for path in backups if path not in others])
    return others


def take_in(db: Connection, copy: Connection, backup: Path) -> set[str]:
    """Add what a sound copy of a lost store's backup holds, inside a transaction. Returns the ids that are new here."""
    metadata = Metadata(db)
    if metadata.get(_LIMITS_FROM) != backup.name:
        _copy_limits(copy, db)
    ids = {id_ for (id_,) in copy.query("SELECT id FROM memory_units") if not db.value(_EVER_HAD, (id_,))}
    copy.query("CREATE TEMP TABLE wanted (id TEXT PRIMARY KEY)")
    copy.many("INSERT INTO wanted VALUES (?)", ((id_,) for id_ in ids))
    copy_rows(copy, db, "memory_units", "id IN wanted ORDER BY rowid")
    for table in ("operations", "aliases"):
        copy_rows(copy, db, table, "memory_id IN wanted")
    _copy_history(copy, db)
    copy.query("UPDATE sightings SET change = NULL")
    for table in ("sightings", "note_versions"):
        copy_rows(copy, db, table)
    ids -= erase_purged_again(db)
    erase_quotes(db)
    # Its earlier backups may hold memories that it no longer had.
    line = _line_of_backup(backup)
    _add_own(db, [path for path in foreign_backups(db).lost if _line_of_backup(path) == line])
    # So that a backup of the whole is made at once.
    metadata.set("backed_up_at", None)
    return ids


def _copy_history(copy: Connection, db: Connection) -> None:
    """Its changes come before those made since, so that undo still takes back the latest."""
    metadata = Metadata(db)
    earlier = copy.value("SELECT max(change) FROM history") or 0
    for table in ("history", "sightings"):
        db.query(f"UPDATE {table} SET change = change + ? WHERE change > 0", (earlier,))
    metadata.add("changes", earlier)
    columns = [name for name in db.columns("history") if name != "id"]
    names = ", ".join(columns)
    rows = copy.stream(f"SELECT {names} FROM history WHERE memory_id IN wanted OR memory_id = '{NOTE_ID}' ORDER BY id")
    db.many(f"INSERT INTO history ({names}) VALUES ({marks(columns)})", rows)


def _copy_limits(backup: Connection, db: Connection) -> None:
    """Copy purges, pauses, isolations and the conversations that were off, with the projects that they name."""
    copy_purges(backup, db)
    tables = backup.tables()
    for table in tables & {"checkouts", "project_ids", "pauses", "isolated"}:
        copy_rows(backup, db, table)
    if "conversations" in tables:
        db.many(
            "INSERT INTO conversations (session, active_at, off, was_off) VALUES (?, ?, ?, 1)"
            " ON CONFLICT (session) DO UPDATE SET was_off = 1",
            backup.stream("SELECT session, active_at, off FROM conversations WHERE was_off"),
        )


def _is_of_lost_store(db: Connection, path: Path) -> bool:
    with open_backup(path) as backup:
        if _line(backup) == _line(db):
            return False
        ids = backup.stream("SELECT id FROM memory_units WHERE id IS NOT NULL AND status != 'candidate'")
        return any(not db.value(_EVER_HAD, row) for row in ids)


def _line(db: Connection) -> str | None:
    """The part of a store's id that outlasts a repair. True-Mem's stores have none."""
    return str(Metadata(db).get("store_id"))[:8] if "facts" in db.tables() else None


def _line_of_backup(path: Path) -> str | None:
    with open_backup(path) as backup:
        return _line(backup)


def _own(db: Connection) -> set[str]:
    with suppress(ValueError, TypeError):
        return set(json.loads(Metadata(db).get(_OWN, "[]")))
    return set()


def _add_own(db: Connection, backups: list[Path]) -> None:
    names = (_own(db) | {path.name for path in backups}) & {path.name for path in list_backups(db.path)}
    Metadata(db).set(_OWN, json.dumps(sorted(names)))

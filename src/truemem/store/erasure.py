"""Removing a memory's text from the database file, its log and its backups."""

import json
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from truemem.errors import StoreBusyError, StoreCorruptError, StoreError
from truemem.models import content_hash
from truemem.store.backups import damaged_files, list_backups, remove, unfinished_backups
from truemem.store.connection import Connection
from truemem.text.erasures import ERASED

#: A shorter text is likely to occur inside unrelated ones, so it is blanked only where it is the whole value.
_SHORTEST_QUOTED = 8
# True-Mem's `events` table holds tool output, which may repeat a memory.
_MAY_QUOTE = {"history": ("text", "quote", "previous"), "events": ("content", "tool_input", "tool_output")}


def erase(db: Connection, ids: Collection[str]) -> set[str]:
    """Delete those memories from a store of any format. Returns their ids, with those of retired copies of them."""
    tables = {name for (name,) in db.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if "memory_units" not in tables:
        return set(ids)
    among = "IN (SELECT value FROM json_each(?))"
    rows = db.query(f"SELECT summary, project_scope FROM memory_units WHERE id {among}", (json.dumps(list(ids)),))
    texts = {str(text) for text, _ in rows}
    doomed = set(ids)
    for text, project in rows:
        copies = db.query(
            "SELECT id, summary FROM memory_units WHERE project_scope IS ? AND length(summary) = length(?)"
            " AND status IN ('superseded', 'decayed', 'expired', 'forgotten', 'candidate')",
            (project, text),
        )
        doomed |= {id_ for id_, other in copies if content_hash(str(other)) == content_hash(str(text))}
    listed = (json.dumps(list(doomed)),)
    db.query(f"DELETE FROM memory_units WHERE id {among}", listed)
    if "history" in tables:
        # The sentence that it came from may have given another memory too, whose history quotes it.
        said = db.query(
            f"SELECT text, iif(action = 'superseded', '', quote) FROM history WHERE memory_id {among}", listed
        )
        texts |= {text for row in said for text in row}
        db.query(f"DELETE FROM history WHERE memory_id {among}", listed)
        # Every block is emptied that holds the memory, or quotes it as another's rival or earlier wording.
        for memory_id in doomed:
            db.query(
                "UPDATE blocks SET text = '' WHERE instr(members, ?) OR instr(text, ?)",
                (json.dumps(memory_id), f"[{memory_id[:8]}]"),
            )
        db.query("DELETE FROM heard")
    for text in sorted(filter(None, texts), key=len, reverse=True):
        _blank_quotes(db, tables, text)
    return doomed


def _blank_quotes(db: Connection, tables: Collection[str], text: str) -> None:
    spellings = {text, json.dumps(text, ensure_ascii=False)[1:-1]}
    holds = "instr({}, ?1)" if len(text) >= _SHORTEST_QUOTED else "{} = ?1"
    for table in _MAY_QUOTE.keys() & tables:
        # A memory that itself contains the text keeps its own history.
        others = ""
        if table == "history":
            others = " AND memory_id NOT IN (SELECT id FROM memory_units WHERE instr(summary, ?1))"
        for column in set(_MAY_QUOTE[table]) & set(db.columns(table)):
            update = f"UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE {holds.format(column)}{others}"
            for spelling in spellings:
                db.query(update, (spelling, ERASED))


def scrub(db: Connection, *, timeout: float) -> None:
    """Rewrite the file and empty its write-ahead log, where deleted text would otherwise linger."""
    db.query("VACUUM", timeout=timeout)
    empty_log(db, timeout=timeout)


def empty_log(db: Connection, *, timeout: float) -> None:
    db.query(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
    try:
        blocked = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        db.query("PRAGMA busy_timeout = 0")
    if blocked:
        raise StoreBusyError(
            f"it is gone, but another program is reading {db.path}, so its text may remain in SQLite's log;"
            " truemem clears that once the program has finished"
        )


def erase_from_unused(database: Path, ids: Collection[str], *, timeout: float) -> None:
    """Clean the database that a change of storageLocation left behind. One without those memories is not written."""
    erase_from_backups(database, ids, timeout=timeout)
    with suppress(StoreCorruptError), closing(Connection(database, timeout=timeout)) as db:
        holding = "SELECT 1 FROM memory_units WHERE id IN (SELECT value FROM json_each(?))"
        if db.value(holding, (json.dumps(list(ids)),)):
            db.query("PRAGMA secure_delete = ON")
            with db.transaction():
                erase(db, ids)
            scrub(db, timeout=timeout)


def erase_from_backups(database: Path, ids: Collection[str], *, timeout: float) -> None:
    try:
        for path in unfinished_backups(database):
            remove(path)
        # A damaged file cannot be edited. Each row has its id beside its text, so that tells which must go.
        for path in damaged_files(database):
            content = path.read_bytes()
            if any(memory_id.encode() in content for memory_id in ids):
                path.unlink()
        for path in list_backups(database):
            try:
                with closing(Connection(path, timeout=timeout)) as backup:
                    backup.query("PRAGMA secure_delete = ON")
                    with backup.transaction():
                        erase(backup, ids)
                    backup.query("VACUUM")
            except StoreCorruptError:
                # It cannot be cleaned, and could not be restored from either.
                path.unlink()
    except OSError as error:
        raise StoreError(f"cannot clean the backups of {database}: {error.strerror}") from error

"""Removing a memory's text from the database file, its log and its backups."""

import json
import time
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from truemem.errors import StoreBusyError, StoreCorruptError, StoreError
from truemem.files import remove_file
from truemem.models import content_hash, fingerprint
from truemem.store.backups import damaged_files, list_backups, open_backup, remove, unfinished_backups
from truemem.store.connection import Connection, marks
from truemem.store.fingerprints import Fingerprints
from truemem.store.metadata import Metadata
from truemem.store.operations import OperationLog
from truemem.text.erasures import ERASED, Eraser

#: The ids whose purge has begun. It is written with the deletion, so maintenance finishes what a crash interrupts.
PENDING_PURGE = "pending_purge"
#: A shorter text is likely to occur inside unrelated ones, so it is blanked only where it is the whole value.
_SHORTEST_QUOTED = 8
# True-Mem's `events` table holds tool output, which may repeat a memory.
_MAY_QUOTE = {"history": ("text", "quote", "previous"), "events": ("content", "tool_input", "tool_output")}
_RETRY_SECONDS = 0.01
_AMONG = "IN (SELECT value FROM json_each(?))"


def erase(db: Connection, ids: Collection[str]) -> set[str]:
    """Delete those memories from a store of any format. Returns their ids, with those of retired copies of them."""
    tables = db.tables()
    if "memory_units" not in tables:
        return set(ids)
    rows = db.query(f"SELECT summary, project_scope FROM memory_units WHERE id {_AMONG}", (json.dumps(list(ids)),))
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
    db.query(f"DELETE FROM memory_units WHERE id {_AMONG}", listed)
    if "history" in tables:
        # The sentence that it came from may have given another memory too, whose history quotes it.
        said = db.query(
            f"SELECT text, iif(action = 'superseded', '', quote) FROM history WHERE memory_id {_AMONG}", listed
        )
        texts |= {text for row in said for text in row}
        db.query(f"DELETE FROM history WHERE memory_id {_AMONG}", listed)
    if "blocks" in tables:
        # Every block is emptied that holds the memory, or quotes it as another's rival or earlier wording.
        for memory_id in doomed:
            db.query(
                "UPDATE blocks SET text = '' WHERE instr(members, ?) OR instr(text, ?)",
                (json.dumps(memory_id), f"[{memory_id[:8]}]"),
            )
    if "heard" in tables:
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


def erase_quotes(db: Connection) -> None:
    """Take the purged sentences out of other memories' history, in whatever case and punctuation they stand there."""
    # One word alone is too likely to be there for other reasons.
    eraser = cache(Eraser(each for each in Fingerprints(db).erasures() if each.words > 1))
    query = "SELECT history.id, quote, summary FROM history JOIN memory_units ON memory_units.id = memory_id"
    changed = [
        (eraser(str(quote)), event)
        for event, quote, text in db.stream(f"{query} WHERE quote NOT IN ('', summary)")
        # A memory that itself contains the sentence keeps its own history.
        if eraser(str(quote)) != str(quote) and eraser(str(text)) == str(text)
    ]
    db.many("UPDATE history SET quote = ? WHERE id = ?", changed)


def begin_purge(db: Connection, ids: Collection[str]) -> None:
    metadata = Metadata(db)
    metadata.set(PENDING_PURGE, json.dumps(sorted({*ids, *json.loads(metadata.get(PENDING_PURGE, "[]"))})))


def erase_purged_again(db: Connection) -> set[str]:
    """Erase the purged memories that have come back with a backup which the purge did not reach. Returns their ids."""
    query = "SELECT id FROM memory_units WHERE id IN (SELECT memory_id FROM operations WHERE field = 'purged')"
    ids = {memory_id for (memory_id,) in db.query(query)}
    if ids:
        ids = erase(db, ids)
        begin_purge(db, ids)
    return ids


def copy_purges(source: Connection, target: Connection) -> None:
    """Copy the digests that keep purged and forgotten text out, as far as both formats have a place for them."""
    shared = source.tables() & target.tables()
    for table, condition in (("tombstones", "1"), ("purged_texts", "1"), ("operations", "field = 'purged'")):
        if table in shared:
            copy_rows(source, target, table, condition)
    if "facts" in shared:
        Fingerprints(target).keep_erasures(Fingerprints(source).erasures())


def copy_rows(source: Connection, target: Connection, table: str, condition: str = "1") -> None:
    """Add a table's rows to those in `target`, which stay where both have one."""
    columns = [f'"{name}"' for name in source.columns(table) if name in target.columns(table)]
    names = ", ".join(columns)
    rows = source.stream(f"SELECT {names} FROM {table} WHERE {condition}")
    target.many(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks(columns)})", rows)


def scrub(db: Connection, *, timeout: float) -> None:
    """Rewrite the file and empty its write-ahead log, where deleted text would otherwise linger."""
    db.query("VACUUM", timeout=timeout)
    empty_log(db, timeout=timeout)


def empty_log(db: Connection, *, timeout: float) -> None:
    db.query(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
    deadline = time.monotonic() + timeout
    try:
        # SQLite waits for readers and writers, but not for another process's checkpoint.
        while (blocked := db.value("PRAGMA wal_checkpoint(TRUNCATE)")) and time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)
    finally:
        db.query("PRAGMA busy_timeout = 0")
    if blocked:
        raise StoreBusyError(
            f"it is gone, but another program is reading {db.path}, so its text may remain in SQLite's log;"
            " truemem clears that once the program has finished"
        )


def erase_from_unused(store: Connection, database: Path, ids: Collection[str], *, timeout: float) -> None:
    """Clean the database that a change of storageLocation left behind. One without those memories is not written."""
    erase_from_backups(store, database, ids, timeout=timeout)
    with suppress(StoreCorruptError), closing(Connection(database, timeout=timeout)) as db:
        if db.value(f"SELECT 1 FROM memory_units WHERE id {_AMONG}", (json.dumps(list(ids)),)):
            _erase_from_copy(store, db, ids)
            empty_log(db, timeout=timeout)


def erase_from_backups(store: Connection, database: Path, ids: Collection[str], *, timeout: float) -> None:
    """Clean the backups of `database`. One that cannot be cleaned now is kept, and reported after the others."""
    faults = []
    try:
        for path in unfinished_backups(database):
            remove(path)
        # A damaged file cannot be edited. Each row has its id beside its text, so that tells which must go.
        for path in damaged_files(database):
            content = path.read_bytes()
            if any(memory_id.encode() in content for memory_id in ids):
                remove_file(path)
        for path in list_backups(database):
            try:
                with closing(Connection(path, timeout=timeout)) as backup:
                    _erase_from_copy(store, backup, ids)
            except StoreError as error:
                # The damage may be the store's, which then needs its backups more than ever.
                if isinstance(error, StoreCorruptError) and _is_damaged(path):
                    # It cannot be cleaned, and could not be restored from either.
                    remove_file(path)
                else:
                    faults.append(error)
    except OSError as error:
        raise StoreError(f"cannot clean the backups of {database}: {error.strerror}") from error
    if faults:
        raise type(faults[0])(f"the memory is gone, but its text may remain in a backup: {faults[0]}") from faults[0]


def _is_damaged(backup: Path) -> bool:
    try:
        with open_backup(backup) as db:
            return bool(db.damage())
    except StoreError as error:
        return isinstance(error, StoreCorruptError)


def _erase_from_copy(store: Connection, copy: Connection, ids: Collection[str]) -> None:
    copy.query("PRAGMA secure_delete = ON")
    with copy.transaction():
        tables = copy.tables()
        if "memory_units" in tables:
            erase(copy, {*ids, *_twins(store, copy, ids)})
        # Or restoring it would let a backfill bring the text back.
        copy_purges(store, copy)
        if {"memory_units", "history", "facts"} <= tables:
            erase_quotes(copy)
    copy.query("VACUUM")


def _twins(store: Connection, copy: Connection, ids: Collection[str]) -> Iterator[str]:
    """The memories with a purged text that only the copy has, as when it was said again after a store was lost."""
    purges = OperationLog(store).purges()
    digests = {digest for memory_id in ids if memory_id in purges for digest in purges[memory_id].fingerprints}
    for memory_id, text in copy.stream("SELECT id, summary FROM memory_units") if digests else ():
        if fingerprint(str(text)) in digests and not store.value(
            "SELECT 1 FROM memory_units WHERE id = ?", (memory_id,)
        ):
            yield memory_id

"""One connection to memory.db, with its transactions and with SQLite's errors put into ours."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import methodcaller
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from truemem.errors import StoreBusyError, StoreCorruptError, StoreError

Row = tuple[Any, ...]
_RETRY_SECONDS = 0.004
#: A `UnicodeDecodeError` comes when SQLite's message quotes a garbled schema.
_FAULTS = (sqlite3.Error, UnicodeDecodeError, MemoryError)
_OLDEST_SQLITE = (3, 32)
#: What this build of SQLite lacks, which says nothing about the file, even if it is met in the file's schema.
_LACKING = re.compile(r"no such (function|module|collation|tokenizer|table: (main\.)?(json|pragma|sqlite)_)")


def file_uri(path: PurePath) -> str:
    """An absolute path for SQLite. `as_uri` would make a host of a network share's server, which SQLite refuses."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{text}" if text.startswith("/") else f"file:///{text}"


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def among(column: str, values: Collection[str] | None) -> tuple[str, tuple[str, ...]]:
    """A condition with its parameters, which any row passes if there are no values to be among."""
    if values is None:
        return "1", ()
    return f"{column} IN (SELECT value FROM json_each(?))", (json.dumps(list(values)),)


def full_disk(path: Path) -> StoreError:
    return StoreError(f"the disk that holds {path} is full; free some space and try again")


class Connection:
    def __init__(self, path: Path, *, timeout: float, read_only: bool = False, options: str = "") -> None:
        self.path = path
        self.timeout = timeout
        address = f"{file_uri(path.absolute())}?mode={'ro' if read_only else 'rw'}{options}"
        try:
            self.raw = sqlite3.connect(address, timeout=0, isolation_level=None, check_same_thread=False, uri=True)
            # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere these do nothing.
            self.raw.execute("PRAGMA fullfsync = ON")
            self.raw.execute("PRAGMA checkpoint_fullfsync = ON")
        except _FAULTS as error:
            raise self.translated(error) from error
        self.raw.text_factory = methodcaller("decode", "utf-8", "replace")
        self._durable: bool | None = None

    def query(self, sql: str, parameters: Sequence[object] = (), *, timeout: float | None = None) -> list[Row]:
        """Run one statement. We do our own waiting: SQLite's backs off so far that a busy writer starves the rest."""
        deadline = None
        while True:
            try:
                return self.raw.execute(sql, parameters).fetchall()
            except _FAULTS as error:
                fault = self.translated(error)
                deadline = deadline or time.monotonic() + (self.timeout if timeout is None else timeout)
                if not isinstance(fault, StoreBusyError) or time.monotonic() >= deadline:
                    raise fault from error
            time.sleep(_RETRY_SECONDS)

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def stream(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Row]:
        try:
            # `yield from` would close the cursor of a stream that is dropped, which fails on a closed connection.
            for row in self.raw.execute(sql, parameters):  # noqa: UP028
                yield row
        except _FAULTS as error:
            raise self.translated(error) from error

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self.raw.executemany(sql, rows)
        except _FAULTS as error:
            raise self.translated(error) from error

    @contextmanager
    def transaction(self, *, timeout: float | None = None, durable: bool = True) -> Iterator[None]:
        """Hold the write lock; an inner transaction joins the outer one. Without `durable`, a power cut may undo it."""
        if self.raw.in_transaction:
            yield
            return
        if durable != self._durable:
            self.query("PRAGMA synchronous = FULL" if durable else "PRAGMA synchronous = NORMAL", timeout=timeout)
            self._durable = durable
        self.query("BEGIN IMMEDIATE", timeout=timeout)
        try:
            yield
            self.query("COMMIT")
        finally:
            if self.raw.in_transaction:
                self.raw.rollback()

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", (table,))]

    def damage(self, *, quick: bool = False) -> str | None:
        """The first fault that SQLite finds in the file, if any."""
        verdict = " ".join(str(self.value(f"PRAGMA {'quick' if quick else 'integrity'}_check(1)")).split())
        # A page that the disk did not deliver is listed like a damaged one.
        failure = re.search(r"error code=(\d+)", verdict)
        if failure and int(failure[1]) & 0xFF in {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM}:
            raise StoreError(f"cannot read {self.path} ({verdict}); check the disk and try again")
        return None if verdict == "ok" else verdict

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def close(self) -> None:
        self.raw.close()

    def translated(self, error: Exception) -> StoreError:
        """Files that are called damaged get replaced or deleted, so only a fault of the file itself is called that."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL}:
            return StoreBusyError(f"{self.path} is locked by another process; close that program and try again")
        if isinstance(error, MemoryError):
            return StoreError(f"cannot use {self.path} (out of memory); close some programs and try again")
        if _LACKING.search(str(error)) or sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            advice = "install truemem with a Python that has a newer and complete SQLite"
            return StoreError(f"cannot use {self.path} with SQLite {sqlite3.sqlite_version} ({error}); {advice}")
        is_garbled = isinstance(error, UnicodeDecodeError) or str(error).startswith(("no such table", "no such index"))
        if is_garbled or code in {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}:
            return StoreCorruptError(f"{self.path} is damaged ({error}); run `truemem doctor --repair`")
        if code == sqlite3.SQLITE_FULL:
            return full_disk(self.path)
        return StoreError(f"cannot use {self.path} ({error}); check its folder's permissions and free space")

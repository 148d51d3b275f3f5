"""Sorting more entries than memory should hold, in a nameless file that does not outlive the process."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime

from truemem.errors import StoreError


class Staging:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE entries (at REAL, data BLOB)")
        self._db.execute("CREATE INDEX entries_in_order ON entries (at)")

    def add(self, at: datetime, data: bytes) -> None:
        try:
            self._db.execute("INSERT INTO entries VALUES (?, ?)", (at.timestamp(), data))
        except sqlite3.Error as error:
            raise StoreError(f"cannot write a temporary file ({error}); free some space and try again") from error

    def in_order(self) -> Iterator[bytes]:
        """The entries, oldest first, and those of one moment as they were added."""
        return (data for (data,) in self._db.execute("SELECT data FROM entries ORDER BY at, rowid"))

    def close(self) -> None:
        self._db.close()

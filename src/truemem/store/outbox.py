"""What has yet to be sent to the remote, and which version of each note this machine has.

Triggers fill the outbox once a remote has been synced with, so it also learns of edits in the sqlite3 shell.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from truemem.store.connection import Connection


class Unsent(StrEnum):
    """Why something is in the outbox. The triggers in `migrations.py` use these words."""

    MEMORY = "memory"
    #: No other machine can have seen this memory.
    NEW = "new"
    #: A purge has taken a quote out of its history, so its earlier versions must go from the remote.
    SCRUBBED = "scrubbed"
    TOMBSTONE = "tombstone"
    NOTE = "note"


class NoteState(NamedTuple):
    version: str
    #: The versions that it has taken the place of, latest first.
    ancestors: tuple[str, ...]
    #: Of its name, summary and text. It is empty for a note that was removed.
    digest: str
    #: How often it has been pinned or unpinned.
    pins: int = 0
    #: Changes whenever the digest may have.
    seen: str = ""


class Outbox:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def waiting(self) -> tuple[int, dict[Unsent, set[str]]]:
        """The number of the latest entry, and the names by reason."""
        latest, names = 0, defaultdict[Unsent, set[str]](set)
        for serial, reason, name in self._db.query("SELECT serial, reason, name FROM outbox"):
            latest = max(latest, serial)
            names[Unsent(reason)].add(str(name))
        return latest, names

    def add(self, reason: Unsent, name: str) -> None:
        self._db.query("INSERT OR REPLACE INTO outbox (reason, name) VALUES (?, ?)", (reason, name))

    def remove(self, reason: Unsent, names: Iterable[str], *, up_to: int = 2**62) -> None:
        query = "DELETE FROM outbox WHERE reason = ? AND name = ? AND serial <= ?"
        self._db.many(query, ((reason, name, up_to) for name in names))

    def fill(self, *, as_new: bool) -> None:
        """Enter all that the store has."""
        sources = [
            (Unsent.MEMORY, "id FROM memory_units WHERE id IS NOT NULL"),
            (Unsent.MEMORY, "memory_id FROM operations WHERE field = 'purged'"),
            (Unsent.NEW, f"id FROM memory_units WHERE id IS NOT NULL AND {int(as_new)}"),
            (Unsent.TOMBSTONE, "fingerprint || ' ' || project FROM tombstones"),
            (Unsent.NOTE, "name FROM note_versions"),
        ]
        for reason, source in sources:
            self._db.query(f"INSERT OR REPLACE INTO outbox (reason, name) SELECT ?, {source}", (reason,))

    def notes(self) -> dict[str, NoteState]:
        rows = self._db.query("SELECT name, version, ancestors, digest, pins, seen FROM note_versions")
        return {name: NoteState(version, tuple(json.loads(past)), *rest) for name, version, past, *rest in rows}

    def drop_note(self, name: str) -> None:
        self._db.query("DELETE FROM note_versions WHERE name = ?", (name,))

    def put_note(self, name: str, state: NoteState) -> None:
        cells = (name, state.version, json.dumps(state.ancestors), *state[2:])
        self._db.query("INSERT OR REPLACE INTO note_versions VALUES (?, ?, ?, ?, ?, ?)", cells)

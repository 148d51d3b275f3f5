"""Fingerprints that stop old transcripts from bringing back what was already taken in, or was forgotten."""

import json
import zlib
from collections.abc import Iterable
from datetime import datetime

from truemem.models import fingerprint
from truemem.store.connection import Connection
from truemem.text.erasures import Erasure, erasure_of
from truemem.text.times import format_time

_GLOBAL = ""


class Fingerprints:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def mark_seen(self, session: str, text: str, until: datetime, *, change: int | None, lasting: bool) -> None:
        """Record that `text`, as said in that conversation up to `until`, has been taken in."""
        self._db.query(
            "INSERT INTO sightings VALUES (?, ?, ?, ?)"
            " ON CONFLICT (fingerprint) DO UPDATE SET at = max(at, excluded.at)",
            (fingerprint(session, text), format_time(until), change, lasting),
        )

    def was_seen(self, session: str, text: str, at: datetime) -> bool:
        query = "SELECT 1 FROM sightings WHERE fingerprint = ? AND at >= ?"
        return bool(self._db.value(query, (fingerprint(session, text), format_time(at))))

    def drop_change(self, change: int) -> None:
        self._db.query("DELETE FROM sightings WHERE change = ?", (change,))

    def prune(self, before: datetime) -> None:
        self._db.query("DELETE FROM sightings WHERE NOT lasting AND at < ?", (format_time(before),))

    def mark_forgotten(self, texts: Iterable[str], project: str | None) -> None:
        """Leave a tombstone for each text, so that no backfill or import brings it back."""
        self.add_tombstones((fingerprint(text), project) for text in texts)

    def add_tombstones(self, tombstones: Iterable[tuple[int, str | None]]) -> None:
        rows = ((digest, project or _GLOBAL) for digest, project in tombstones)
        self._db.many("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", rows)

    def erasures(self) -> list[Erasure]:
        """Digests of the purged sentences, which the archive must not take in again."""
        return [Erasure(*cells) for cells in json.loads(self._erasures())]

    def last_purge(self) -> int:
        """Its clock, as in `store/operations.py`."""
        return self._db.value("SELECT max(+clock) FROM operations WHERE field = 'purged'") or 0

    def erasures_version(self) -> int:
        listed = self._erasures()
        return 0 if listed == "[]" else zlib.crc32(listed.encode())

    def add_erasures(self, texts: Iterable[str]) -> None:
        self.keep_erasures(filter(None, map(erasure_of, texts)))

    def keep_erasures(self, more: Iterable[Erasure]) -> None:
        erasures = sorted({*self.erasures(), *more})
        self._db.query("INSERT OR REPLACE INTO facts VALUES ('erasures', ?)", (json.dumps(erasures),))

    def _erasures(self) -> str:
        return self._db.value("SELECT value FROM facts WHERE name = 'erasures'") or "[]"

    def has_tombstone(self, text: str, project: str | None, *, only_there: bool = False) -> bool:
        """A global one counts for every project, unless `only_there`."""
        query = "SELECT 1 FROM tombstones WHERE fingerprint = ? AND project IN (?, ?)"
        own = project or _GLOBAL
        return bool(self._db.value(query, (fingerprint(text), own if only_there else _GLOBAL, own)))

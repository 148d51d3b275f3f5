"""What the store keeps about itself: counters, the progress of maintenance, and when each host was last heard from."""

from datetime import datetime
from typing import Any

from truemem.models import HostActivity
from truemem.store.connection import Connection
from truemem.text.times import format_time, parse_time


class Metadata:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, name: str, default: Any = None) -> Any:
        value = self._db.value("SELECT value FROM facts WHERE name = ?", (name,))
        return default if value is None else value

    def set(self, name: str, value: str | float | None) -> None:
        self._db.query("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def add(self, name: str, amount: int = 1) -> int:
        total: int = self.get(name, 0) + amount
        self.set(name, total)
        return total

    def note_activity(
        self, host: str, at: datetime, *, heard: bool = False, captured: bool = False, delivered: bool = False
    ) -> None:
        self._db.query(
            "INSERT INTO hosts VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET"
            " heard_at = coalesce(excluded.heard_at, heard_at),"
            " captured_at = coalesce(excluded.captured_at, captured_at),"
            " delivered_at = coalesce(excluded.delivered_at, delivered_at)",
            (host, *(format_time(at) if happened else None for happened in (heard, captured, delivered))),
        )

    def activity(self) -> list[HostActivity]:
        rows = self._db.query("SELECT name, heard_at, captured_at, delivered_at FROM hosts ORDER BY name")
        return [HostActivity(name, *(parse_time(at) if at else None for at in times)) for name, *times in rows]

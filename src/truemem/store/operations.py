"""When, and on which device, each field of each memory was last changed on purpose. It holds no text.

Two stores can then agree field by field on which change is the later. The time is a hybrid logical clock: milliseconds
since the epoch, shifted left to make room for a counter, and always above every clock that the store has seen.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from truemem.store.connection import Connection, among

#: Stands for every field that has no later operation of its own.
CREATED = "created"
#: All that is left of a purged memory.
PURGED = "purged"
#: The others follow from use and from the clock.
DELIBERATE_FIELDS = frozenset(
    {
        "text",
        "kind",
        "project",
        "reach",
        "files",
        "status",
        "pinned",
        "proposed",
        "superseded_by",
        "overrides",
        "rivals",
        "paths",
        "until",
        "author",
        "commands",
    }
)
_COUNTER_BITS = 16
#: The year 6400. A later time would overflow SQLite's integers.
_LATEST_MILLISECOND = 2**47 - 2**32
LATEST_CLOCK = _LATEST_MILLISECOND << _COUNTER_BITS


class Stamp(NamedTuple):
    clock: int
    device: str = ""


class Purge(NamedTuple):
    memory_id: str
    #: When the user purged it, and the fingerprint of its text. A copy that merely went with it has neither.
    clock: int = 0
    fingerprints: tuple[int, ...] = ()


def clock_at(moment: datetime) -> int:
    return max(0, min(int(moment.timestamp() * 1000), _LATEST_MILLISECOND)) << _COUNTER_BITS


class OperationLog:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, memory_id: str, fields: Iterable[str], at: datetime) -> int:
        """Record a change, and return its clock."""
        clock = max(clock_at(at), (self._db.value("SELECT max(clock) FROM operations") or 0) + 1)
        self._db.many(
            "INSERT OR REPLACE INTO operations SELECT ?, ?, ?, value FROM facts WHERE name = 'device'",
            ((memory_id, field, clock) for field in fields),
        )
        return clock

    def stamps(self, ids: Collection[str] | None = None) -> dict[str, dict[str, Stamp]]:
        """By memory and field, for these memories or for all."""
        condition, parameters = among("memory_id", ids)
        query = f"SELECT memory_id, field, clock, device FROM operations WHERE {condition}"
        found: dict[str, dict[str, Stamp]] = defaultdict(dict)
        for memory_id, field, clock, device in self._db.query(query, parameters):
            if field == CREATED or field in DELIBERATE_FIELDS:
                found[memory_id][field] = Stamp(clock, device)
        return found

    def put(self, memory_id: str, stamps: Mapping[str, Stamp], *, is_new: bool) -> None:
        """Give a memory these stamps and no others."""
        stored = {} if is_new else self.stamps([memory_id])[memory_id]
        gone = ((memory_id, field) for field in stored.keys() - stamps.keys())
        self._db.many("DELETE FROM operations WHERE memory_id = ? AND field = ?", gone)
        new = ((memory_id, field, *stamp) for field, stamp in stamps.items() if stored.get(field) != stamp)
        self._db.many("INSERT OR REPLACE INTO operations VALUES (?, ?, ?, ?)", new)

    def mark_purged(self, ids: Collection[str], at: datetime) -> int:
        """Mark memories as purged, under every id that they have had. Returns the clock."""
        clock = 0
        for memory_id in {*ids, *(alias for id_ in ids for alias in self.aliases_of(id_))}:
            clock = self.add(memory_id, [PURGED], at)
            self._db.query("DELETE FROM operations WHERE memory_id = ? AND field != ?", (memory_id, PURGED))
        return clock

    def add_purged_texts(self, purge: Purge) -> None:
        rows = ((purge.memory_id, digest, purge.clock) for digest in purge.fingerprints)
        self._db.many("INSERT OR IGNORE INTO purged_texts VALUES (?, ?, ?)", rows)

    def purges(self) -> dict[str, Purge]:
        rows = self._db.query("SELECT memory_id FROM operations WHERE field = 'purged'")
        found = {memory_id: Purge(memory_id) for (memory_id,) in rows}
        for memory_id, digest, clock in self._db.query("SELECT * FROM purged_texts ORDER BY fingerprint"):
            if memory_id in found:
                found[memory_id] = Purge(memory_id, clock, (*found[memory_id].fingerprints, digest))
        return found

    def aliases(self) -> dict[str, str]:
        """The id that each former id now stands for. A statement that was made on two machines had two."""
        return dict(self._db.query("SELECT alias, memory_id FROM aliases"))

    def aliases_of(self, memory_id: str) -> list[str]:
        return [alias for (alias,) in self._db.query("SELECT alias FROM aliases WHERE memory_id = ?", (memory_id,))]

    def present_id(self, start: str) -> str | None:
        """The id of the memory that a former id, or the start of one, stands for."""
        query = "SELECT memory_id FROM aliases WHERE alias >= ?1 AND alias < ?1 || char(1114111)"
        found: str | None = self._db.value(query, (start,))
        return found

    def add_aliases(self, memory_id: str, aliases: Iterable[str]) -> None:
        self._db.many("INSERT OR REPLACE INTO aliases VALUES (?, ?)", ((alias, memory_id) for alias in aliases))

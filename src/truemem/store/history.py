"""The history of every memory, with what is needed to undo each change."""

import json
from collections.abc import Iterator, Sequence

from truemem.models import Event, EventAction, Record, Status
from truemem.store.connection import Connection, Row, marks
from truemem.store.records import COLUMNS, VISIBLE, differences, to_cell, to_record, with_cells
from truemem.text.times import format_time, parse_time

#: The change number of events that came with an import. They happened in another store, and cannot be undone here.
ELSEWHERE = 0
_EVENT = "change, memory_id, action, text, at, source, session, quote, undone"
#: These follow from the other fields and the clock.
_DERIVED = {"strength", "updated_at"}


class History:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, event: Event, old: Record | None, new: Record) -> None:
        previous = None
        if old is not None:
            previous = json.dumps(
                {field: to_cell(getattr(old, field)) for field in differences(old, new) if field not in _DERIVED},
                ensure_ascii=False,
            )
        cells = (event.change, event.memory_id, event.action, event.text, format_time(event.at), event.source)
        self._db.query(
            f"INSERT INTO history ({_EVENT}, previous) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*cells, event.session, event.quote, event.undone, previous),
        )

    def of(self, memory_id: str) -> list[Event]:
        """A memory's events, oldest first."""
        rows = self._db.query(f"SELECT {_EVENT} FROM history WHERE memory_id = ? ORDER BY id", (memory_id,))
        return [_event(row) for row in rows]

    def everything(self) -> Iterator[Event]:
        """Every event, oldest first."""
        return map(_event, self._db.stream(f"SELECT {_EVENT} FROM history ORDER BY id"))

    def was_taken_back(self, record: Record) -> bool:
        """Whether it is out of use only because the change that made it was undone."""
        last = "SELECT action FROM history WHERE memory_id = ? ORDER BY id DESC LIMIT 1"
        return record.status is Status.FORGOTTEN and self._db.value(last, (record.id,)) == EventAction.UNDONE

    def recent(self, *, project: str | None, everywhere: bool, since: int, limit: int) -> list[Event]:
        """The events of the changes after `since`, newest first."""
        rows = self._db.query(
            f"SELECT {_EVENT} FROM history WHERE change > ?"
            f" AND (? OR EXISTS (SELECT 1 FROM memory_units WHERE id = memory_id AND {VISIBLE}))"
            " ORDER BY change DESC, id DESC LIMIT ?",
            (since, everywhere, project, limit),
        )
        return [_event(row) for row in rows]

    def last_change(self, *, memory_id: str | None, ignoring: Sequence[str]) -> int | None:
        """The latest change that still stands and has an action other than those in `ignoring`."""
        change: int | None = self._db.value(
            f"SELECT change FROM history WHERE change > {ELSEWHERE} AND NOT undone"
            f" AND action NOT IN ({marks(ignoring)}) AND coalesce(memory_id = ?, 1) ORDER BY change DESC LIMIT 1",
            (*ignoring, memory_id),
        )
        return change

    def steps(self, change: int) -> list[tuple[Event, str | None]]:
        """A change's events, last first, each with what `reverted` needs. That is None if it created the memory."""
        rows = self._db.query(f"SELECT {_EVENT}, previous FROM history WHERE change = ? ORDER BY id DESC", (change,))
        return [(_event(row[:-1]), row[-1]) for row in rows]

    def changed_by(self, change: int) -> Iterator[tuple[Record, bool]]:
        """The memories that a change touched, as they are now, and whether it created or revived them."""
        rows = self._db.stream(
            f"SELECT is_new, {COLUMNS} FROM memory_units JOIN (SELECT memory_id,"
            " max(previous IS NULL OR json_extract(previous, '$.status') IS 'forgotten') AS is_new"
            " FROM history WHERE change = ? GROUP BY memory_id) ON id = memory_id",
            (change,),
        )
        return ((to_record(row[1:]), bool(row[0])) for row in rows)

    def touched_after(self, change: int, *, ignoring: Sequence[str]) -> set[str]:
        """The memories on which a later change still stands."""
        query = f"SELECT memory_id FROM history WHERE change > ? AND NOT undone AND action NOT IN ({marks(ignoring)})"
        return {memory_id for (memory_id,) in self._db.query(query, (change, *ignoring))}

    def mark_undone(self, change: int, *, undone: bool = True) -> None:
        self._db.query("UPDATE history SET undone = ? WHERE change = ?", (undone, change))


def reverted(record: Record, previous: str) -> Record:
    return with_cells(record, json.loads(previous))


def _event(row: Row) -> Event:
    change, memory_id, action, text, at, source, session, quote, undone = row
    return Event(change, memory_id, action, text, parse_time(at), source, session, quote, bool(undone))
